#pragma once

#include <optional>
#include <vector>

#include "db/best.h"
#include "tuner/runner.h"

namespace qtune {

/// Where a task stands in the history, counting nothing that is stale, and no failure that has been tried again.
struct TaskResult {
  Task task;
  int trials = 0;  // of the search
  int failed = 0;  // for any cause, in the search or after it
  int wrong = 0;   // the failures that were wrong results
  std::optional<double> default_us;
  std::optional<double> best_us;
  std::optional<Schedule> best;
  bool only_default = false;  // the default ran, and no other schedule was tried
};

/// One task's part of the history, as one run reads and writes it. Each `add` commits.
class Ledger {
 public:
  Ledger(Task task, const Station& station, History& history, RunId run);

  const Task& task() const { return task_; }
  const Workload& workload() const { return task_.workload; }
  const Station& station() const { return station_; }
  const History& history() const { return history_; }
  const Registry& registry() const { return history_.registry(); }
  const Schedule& default_schedule() const { return default_; }
  Criteria criteria() const { return {registry(), workload(), station_.device, station_.compiler}; }

  std::vector<Measurement> all() const;
  std::vector<Measurement> fresh() const;
  TaskResult result() const;

  Measurement row_of(const Schedule& schedule, const Outcome& outcome) const;
  Measurement add_trial(const Schedule& schedule, const Outcome& outcome);
  Measurement add_drift_check(const Outcome& outcome);
  void add_final(const std::vector<Measurement>& finalists);

 private:
  Task task_;
  const Station& station_;
  History& history_;
  RunId run_;
  Schedule default_;
};

}  // namespace qtune
