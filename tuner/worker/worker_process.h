#pragma once

#include <reproc++/reproc.hpp>
#include <string>
#include <vector>

#include "tuner/measure/timing.h"
#include "tuner/worker/protocol.h"

namespace qtune {

/// One life of a worker: the child process and its two pipes.
class WorkerProcess {
 public:
  /// Throws std::runtime_error.
  explicit WorkerProcess(const std::vector<std::string>& command);

  /// Gives it a moment to finish its compilations, then kills it and them.
  ~WorkerProcess();

  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  /// A worker that dies or stays silent gives a Failure, and is good for nothing after it. Throws Interrupted.
  protocol::Reply ask(const protocol::Request& request, Seconds timeout);

 private:
  protocol::Failure cause_of_death();
  void kill();

  reproc::process process_;
  std::string unread_;
};

}  // namespace qtune
