#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tuner/worker/worker_process.h"

namespace qtune {

struct WorkerOptions {
  std::vector<std::string> command;
  TargetChoice choice;
  Seconds timeout{30};  // for checking and timing one candidate
  std::uint32_t seed = 0;
};

/// A device behind a child process that is started again whenever a candidate has harmed it. Whatever a candidate
/// does comes back as an Outcome; a broken environment is an exception, and so is Interrupted.
class Worker {
 public:
  explicit Worker(WorkerOptions options);

  const protocol::Hello& hello() const { return hello_; }

  /// Measures `batch.front()`, and has the rest compiled meanwhile.
  Outcome run_trial(const Workload& workload, std::span<const Schedule> batch);

  /// Times them side by side. Gives nothing if one of them brought the worker down, which hides who it was.
  std::optional<std::vector<Outcome>> run_final(const Workload& workload, const std::vector<Schedule>& finalists);

 private:
  protocol::Hello start();
  void restart();

  struct Result {
    protocol::Reply reply;  // Outcomes or a Failure
    bool prepared;          // if not, it failed while compiling
  };

  /// After a Failure or a wrong result, the process has been replaced.
  Result measure(const protocol::Prepare& work, bool is_final);

  WorkerOptions options_;
  std::optional<WorkerProcess> process_;
  protocol::Hello hello_;
  std::size_t trials_without_lookahead_ = 0;
};

}  // namespace qtune
