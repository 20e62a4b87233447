#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "db/history.h"
#include "tuner/worker/worker.h"

namespace qtune {

/// Where a task stands in the history, counting nothing that is stale.
struct TaskResult {
  Task task;
  int trials = 0;  // of the search
  int failed = 0;  // for any cause, in the search or in a final
  int wrong = 0;   // of those
  std::optional<double> default_us;
  std::optional<double> best_us;
  std::optional<Schedule> best;
};

/// Tunes one task, from where the history left off, and commits each result as it comes.
class TaskTuner {
 public:
  TaskTuner(Task task, Worker& worker, History& history, RunId run);

  struct Search {
    std::string strategy;
    std::uint32_t seed;
    int trials;                                      // in all, the history's included
    std::chrono::steady_clock::time_point deadline;  // the default is measured even past it
  };

  /// `on_trial` hears of each trial after it is committed.
  void search(const Search& search, const std::function<void(const Measurement&)>& on_trial);

  /// Times the leaders, the last winner and the default side by side, unless nothing has happened since the last
  /// final. Gives the finalists that failed.
  std::vector<Measurement> hold_final();

  TaskResult result() const;

 private:
  std::vector<Measurement> fresh_measurements() const;
  std::vector<Schedule> finalists() const;
  Measurement measurement_of(const Schedule& schedule, const Outcome& outcome) const;

  Task task_;
  Worker& worker_;
  History& history_;
  RunId run_;
  const Device& device_;
  const std::string& compiler_;
  Schedule default_;
};

}  // namespace qtune
