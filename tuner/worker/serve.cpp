#include "tuner/worker/serve.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <map>
#include <thread>

#include "templates/registry.h"
#include "tuner/measure/compile_queue.h"
#include "tuner/measure/trial.h"
#include "tuner/worker/protocol.h"

namespace qtune {
namespace {

using protocol::Reply;

constexpr std::size_t kMaxLogBytes = 4000;

/// The state behind an open worker.
class Session {
 public:
  explicit Session(const TargetChoice& choice) : device_(choose_device(choice)), toolchain_(open_toolchain(device_)) {}

  protocol::Hello hello() const {
    utsname system{};
    uname(&system);
    return {device_, toolchain_.compiler->identity(), system.nodename, toolchain_.backend->hardware(), compile_jobs()};
  }

  void prepare(const protocol::Prepare& request) {
    if (!exam_ || exam_->before.workload != request.workload) {
      exam_.reset();
      builds_.clear();
    }
    std::map<Schedule, Build> wanted;
    for (const auto* schedules : {&request.now, &request.soon}) {
      for (const Schedule& schedule : *schedules) {
        if (!wanted.insert(builds_.extract(schedule)).inserted) wanted[schedule] = start(request.workload, schedule);
      }
    }
    builds_ = std::move(wanted);
    prepared_ = request.now;
    if (!exam_) exam_.emplace(request.workload, request.seed);
    for (const Schedule& schedule : prepared_) builds_.at(schedule).binary.wait();
    if (device_.target == Target::cpu) queue_.drain();  // a compiler would take cores from the timing
  }

  protocol::Outcomes measure(const protocol::Measure& request) {
    if (!exam_) throw std::invalid_argument("the worker was asked to measure before 'prepare'; send that first");
    std::vector<Kernel> kernels;
    kernels.reserve(prepared_.size());
    for (const Schedule& schedule : prepared_)
      kernels.push_back({builds_.at(schedule).plan, builds_.at(schedule).binary.get()});
    return {qtune::measure(*toolchain_.backend, *exam_, kernels, request.is_final ? kFinalEffort : kSearchEffort)};
  }

 private:
  struct Build {
    Plan plan;
    std::shared_future<Binary> binary;
  };

  Build start(const Workload& workload, const Schedule& schedule) {
    const Plan plan = make_plan(workload, device_, schedule);
    return {plan, queue_.submit(plan.program)};
  }

  Device device_;
  Toolchain toolchain_;
  CompileQueue queue_{*toolchain_.compiler};
  std::optional<Exam> exam_;
  std::map<Schedule, Build> builds_;
  std::vector<Schedule> prepared_;
};

Reply answer(std::optional<Session>& session, const protocol::Request& request) {
  if (const auto* open = std::get_if<protocol::Open>(&request)) return session.emplace(open->choice).hello();
  if (!session) throw std::invalid_argument("the worker was asked to work before 'open'; send that first");
  const auto failure = [](Status status, std::string_view message) {
    return protocol::Failure{{.status = status, .message = std::string(message.substr(0, kMaxLogBytes))}};
  };
  try {
    if (const auto* measure = std::get_if<protocol::Measure>(&request)) return session->measure(*measure);
    session->prepare(std::get<protocol::Prepare>(request));
    return protocol::Outcomes{};
  } catch (const CompileError& error) {
    return failure(Status::compile_error, error.what());
  } catch (const LaunchError& error) {
    return failure(Status::launch_error, error.what());
  } catch (const std::bad_alloc&) {
    return failure(Status::no_memory, "there is not enough memory");
  }
}

Reply answer_line(std::optional<Session>& session, const std::string& line) try {
  return answer(session, protocol::decode_request(line));
} catch (const std::invalid_argument& error) {
  return protocol::Error{error.what(), /*bad_input=*/true};
} catch (const std::exception& error) {
  return protocol::Error{error.what()};
}

/// Returns the descriptor for replies.
int detach_from_parent() {
  // A group of its own keeps Ctrl-C away from the worker and its compilers, and lets the tuner end them together.
  if (isatty(STDIN_FILENO) == 0) setpgid(0, 0);
  const rlimit no_core{};  // a crash is an expected outcome here
  setrlimit(RLIMIT_CORE, &no_core);
  // Whatever a driver or a kernel prints must not reach the protocol.
  const int replies = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  // Unlike a death signal, this works through ssh or srun too.
  std::thread([replies] {
    pollfd reader_gone{.fd = replies, .events = 0};
    while (poll(&reader_gone, 1, -1) < 1) {
    }
    _exit(1);
  }).detach();
  return replies;
}

}  // namespace

int serve_worker() {
  const int replies = detach_from_parent();
  std::optional<Session> session;
  for (std::string line; std::getline(std::cin, line);) {
    const Reply reply = answer_line(session, line);
    if (dprintf(replies, "%s", protocol::encode(reply).c_str()) < 0) return 1;
    if (const auto* error = std::get_if<protocol::Error>(&reply)) return error->bad_input ? 2 : 1;
    if (std::holds_alternative<protocol::Failure>(reply)) return 1;
  }
  return 0;
}

}  // namespace qtune
