#include "benchmarks/child.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "base/format.h"

namespace qtune::bench {
namespace {

// What a line from the child begins with.
constexpr char kAnswer = '=';
constexpr char kException = '!';

std::optional<std::string> read_line(std::FILE* socket) {
  std::string line;
  for (int byte = 0; (byte = std::fgetc(socket)) != EOF; line += static_cast<char>(byte)) {
    if (byte == '\n') return line;
  }
  return std::nullopt;
}

/// If the other end is gone, the next read says so.
void write_line(std::FILE* socket, std::string line) {
  std::ranges::replace(line, '\n', ' ');
  line += '\n';
  send(fileno(socket), line.data(), line.size(), MSG_NOSIGNAL);
}

[[noreturn]] void answer_requests(std::FILE* socket, const Child::Serve& serve) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    while (const auto request = read_line(socket)) write_line(socket, kAnswer + serve(*request));
  } catch (const std::exception& error) {
    write_line(socket, kException + std::string(error.what()));
  }
  _exit(0);  // the exit handlers are the parent's
}

}  // namespace

Child::Child(const Serve& serve) {
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // were it ignored, the child would leave no status
  const bool is_connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
  pid_ = is_connected ? fork() : -1;
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (pid_ == 0) std::swap(ends[0], ends[1]);
  close(ends[1]);
  socket_.reset(fdopen(ends[0], "r"));
  if (pid_ == 0) answer_requests(socket_.get(), serve);
}

Child::~Child() {
  if (pid_ != 0) end();
}

std::string Child::ask(const std::string& request) {
  write_line(socket_.get(), request);
  const std::optional<std::string> line = read_line(socket_.get());
  if (line && line->front() == kAnswer) return line->substr(1);
  const int status = end();
  if (line) throw std::runtime_error(line->substr(1));
  if (WIFEXITED(status)) throw std::runtime_error(text::format("it exited with status {}", WEXITSTATUS(status)));
  if (WTERMSIG(status) == SIGALRM) throw std::runtime_error("it took too long");
  throw std::runtime_error(text::format("it died of a signal ({})", strsignal(WTERMSIG(status))));
}

int Child::end() {
  int status = 0;
  kill(pid_, SIGKILL);  // one that is already exiting keeps its own status
  waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

}  // namespace qtune::bench
