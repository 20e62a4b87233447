#include "tuner/ledger.h"

#include <algorithm>
#include <utility>

#include "tuner/retry.h"

namespace qtune {

Ledger::Ledger(Task task, const Station& station, History& history, RunId run)
    : task_(std::move(task)),
      station_(station),
      history_(history),
      run_(run),
      default_(history.registry().default_schedule(task_.workload, station.device)) {}

std::vector<Measurement> Ledger::all() const { return history_.measurements(workload(), station_.device); }

std::vector<Measurement> Ledger::fresh() const {
  std::vector<Measurement> rows = all();
  std::erase_if(rows, [criteria = criteria()](const Measurement& row) { return criteria.is_stale(row); });
  return rows;
}

TaskResult Ledger::result() const {
  const std::vector<Measurement> rows = without_retried(fresh());
  TaskResult result{.task = task_};
  for (const Measurement& row : rows) {
    if (row.in_search()) ++result.trials;
    if (!row.ok()) ++result.failed;
    if (row.outcome.status == Status::wrong) ++result.wrong;
  }
  if (const std::optional<Best> best = best_of(rows, criteria())) {
    result.default_us = best->default_us;
    result.best_us = best->measurement.outcome.time_us;
    result.best = best->measurement.schedule;
    result.only_default = std::ranges::all_of(rows, &Measurement::is_default);
  }
  return result;
}

Measurement Ledger::row_of(const Schedule& schedule, const Outcome& outcome) const {
  const std::string& version = registry().find_template(schedule.template_name)->version;
  return {schedule, version, station_.compiler, schedule == default_, outcome};
}

Measurement Ledger::add_trial(const Schedule& schedule, const Outcome& outcome) {
  Measurement row = row_of(schedule, outcome);
  history_.add_trial(run_, workload(), row);
  return row;
}

Measurement Ledger::add_drift_check(const Outcome& outcome) {
  Measurement row = row_of(default_, outcome);
  row.is_drift_check = true;
  history_.add_drift_check(run_, workload(), row);
  return row;
}

void Ledger::add_final(const std::vector<Measurement>& finalists) { history_.add_final(run_, workload(), finalists); }

}  // namespace qtune
