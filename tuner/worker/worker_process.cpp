#include "tuner/worker/worker_process.h"

#include <sys/wait.h>

#include <array>
#include <cstring>
#include <iostream>
#include <stdexcept>
#include <thread>
#include <tuple>
#include <utility>

#include "base/format.h"
#include "base/printable.h"
#include "tuner/interrupt.h"

namespace qtune {
namespace {

constexpr reproc::milliseconds kPollPeriod(100);
constexpr Seconds kTimeToExit(2);
constexpr std::size_t kPipeBytes = 1 << 16;

void print_message(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);  // as ssh ends its lines
  std::cerr << text::printable(line) + '\n';
}

}  // namespace

WorkerProcess::WorkerProcess(const std::vector<std::string>& command, const Registry& registry) : codec_(registry) {
  std::signal(SIGPIPE, SIG_IGN);  // writing to a dead worker must not end the tuner
  reproc::options options;
  options.env.extra = tree_.mark();
  options.redirect.err.type = reproc::redirect::pipe;
  if (const std::error_code error = process_.start(command, options)) {
    throw std::runtime_error(
        text::format("cannot start the worker '{}' ({}); check that it is there, and the limits on "
                     "processes and open files",
                     command.at(0), error.message()));
  }
}

WorkerProcess::~WorkerProcess() {
  std::ignore = process_.close(reproc::stream::in);
  const std::optional<siginfo_t> end = await_end();
  if (!end || end->si_code != CLD_EXITED || end->si_status != 0) kill();
  process_.wait(reproc::infinite);
  relay_messages();
  if (!unrelayed_.empty()) print_message(unrelayed_);
}

void WorkerProcess::kill() {
  if (!std::exchange(was_killed_, true)) tree_.end(process_.pid().first, kTimeToExit);
}

void WorkerProcess::send(const protocol::Request& request) {
  const std::string line = codec_.encode(request);
  for (std::string_view rest = line; !rest.empty();) {
    const auto [written, error] = process_.write(reinterpret_cast<const std::uint8_t*>(rest.data()), rest.size());
    if (error) break;  // it has died, and reading will tell
    rest.remove_prefix(written);
  }
}

std::optional<protocol::Reply> WorkerProcess::receive(Seconds timeout, const std::function<bool()>& give_up) {
  const Seconds start = steady_now();
  while (unread_.find('\n') == std::string::npos) {
    const int events = process_.poll(reproc::event::out | reproc::event::err, kPollPeriod).first;
    if ((events & reproc::event::err) != 0) relay_messages();
    throw_if_interrupted();
    if (give_up()) {
      kill();
      return std::nullopt;
    }
    if ((events & reproc::event::out) != 0) {
      if (!read(reproc::stream::out, unread_)) return cause_of_death();
    } else if (steady_now() - start > timeout) {
      kill();
      return protocol::Failure{
          {.status = Status::timeout, .message = text::format("no answer in {:g} s", timeout.count())}};
    }
  }
  const std::string reply = unread_.substr(0, unread_.find('\n') + 1);
  unread_.erase(0, reply.size());
  return codec_.decode_reply(reply);
}

bool WorkerProcess::read(reproc::stream stream, std::string& text) {
  std::array<std::uint8_t, kPipeBytes> buffer{};
  const auto [count, error] = process_.read(stream, buffer.data(), buffer.size());
  if (!error) text.append(buffer.begin(), buffer.begin() + count);
  return !error;
}

bool WorkerProcess::relay_messages() {
  const auto [events, closed] = process_.poll(reproc::event::err, reproc::milliseconds(0));
  if (closed || (events & reproc::event::err) == 0 || !read(reproc::stream::err, unrelayed_)) return false;
  for (std::size_t end = unrelayed_.find('\n'); end != std::string::npos; end = unrelayed_.find('\n')) {
    print_message(std::string_view(unrelayed_).substr(0, end));
    unrelayed_.erase(0, end + 1);
  }
  if (unrelayed_.size() > kPipeBytes) print_message(std::exchange(unrelayed_, ""));
  return true;
}

// reproc's own wait gives a signal as 128 and its number, which cannot be told from a status such as ssh's 255.
std::optional<siginfo_t> WorkerProcess::await_end() {
  for (const Seconds deadline = steady_now() + kTimeToExit; steady_now() < deadline;) {
    siginfo_t end{};
    waitid(P_PID, process_.pid().first, &end, WEXITED | WNOHANG | WNOWAIT);
    const bool had_messages = relay_messages();
    if (end.si_pid != 0) return end;
    if (!had_messages) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return std::nullopt;
}

// may_be_transient() in db/blame.cpp tells the environment's failures from a candidate's by these words.
protocol::Failure WorkerProcess::cause_of_death() {
  const std::optional<siginfo_t> end = await_end();
  if (!end) return {{.status = Status::timeout, .message = "the worker closed its stdout, and did not end"}};
  if (end->si_code == CLD_EXITED) {
    return {{.status = Status::crash, .message = text::format("the worker ended with status {}", end->si_status)}};
  }
  // No candidate raises SIGKILL or SIGTERM. They come from Linux when memory runs out, or from a person.
  const int signal = end->si_status;
  const bool from_outside = signal == SIGKILL || signal == SIGTERM;
  return {{.status = from_outside ? Status::no_memory : Status::crash,
           .message = text::format("the worker ended by signal {} ({})", signal, strsignal(signal))}};
}

}  // namespace qtune
