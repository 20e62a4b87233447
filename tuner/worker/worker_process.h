#pragma once

#include <csignal>
#include <optional>
#include <reproc++/reproc.hpp>
#include <string>
#include <vector>

#include "tuner/measure/timing.h"
#include "tuner/worker/process_tree.h"
#include "tuner/worker/protocol.h"

namespace qtune {

/// One life of a worker: the child process and its pipes. What it writes to its stderr is passed on to ours, with
/// control characters escaped, since it may come from another machine.
class WorkerProcess {
 public:
  /// Throws std::runtime_error.
  WorkerProcess(const std::vector<std::string>& command, const Registry& registry);

  /// Gives the worker a moment to finish compiling. Unless it then exits cleanly, kills it and all that it started.
  ~WorkerProcess();

  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  void send(const protocol::Request& request);

  /// Gives a Failure if the worker dies or is silent for `timeout`, and nothing if `give_up` says so first. In both
  /// cases
  /// the process cannot be used again. Throws Interrupted.
  std::optional<protocol::Reply> receive(Seconds timeout, const std::function<bool()>& give_up);

 private:
  /// Appends what the pipe has. False once it is closed.
  bool read(reproc::stream stream, std::string& text);

  /// Passes on the whole lines that its stderr has now. False if it had nothing.
  bool relay_messages();

  /// How the process ended, if it ends within a moment. The destructor reaps it.
  std::optional<siginfo_t> await_end();

  protocol::Failure cause_of_death();
  void kill();

  protocol::Codec codec_;
  ProcessTree tree_;
  reproc::process process_;
  std::string unread_;
  std::string unrelayed_;
  bool was_killed_ = false;
};

}  // namespace qtune
