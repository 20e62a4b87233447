#include "tuner/task_tuner.h"

#include <algorithm>
#include <utility>

#include "db/best.h"
#include "templates/registry.h"
#include "tuner/competition.h"

namespace qtune {
namespace {

constexpr std::size_t kLeaders = 5;

std::optional<double> time_of(const Measurement& row) {
  return row.ok() ? std::optional(row.outcome.time_us) : std::nullopt;
}

}  // namespace

TaskTuner::TaskTuner(Task task, Worker& worker, History& history, RunId run)
    : task_(std::move(task)),
      worker_(worker),
      history_(history),
      run_(run),
      device_(worker.hello().device),
      compiler_(worker.hello().compiler),
      default_(default_schedule(task_.workload, device_)) {}

std::vector<Measurement> TaskTuner::fresh_measurements() const {
  std::vector<Measurement> rows = history_.measurements(task_.workload, device_);
  std::erase_if(rows, [&](const Measurement& row) { return why_stale(row, compiler_).has_value(); });
  return rows;
}

Measurement TaskTuner::measurement_of(const Schedule& schedule, const Outcome& outcome) const {
  return {schedule, find_template(schedule.template_name)->version, compiler_, schedule == default_, outcome};
}

void TaskTuner::search(const Search& search, const std::function<void(const Measurement&)>& on_trial) {
  Competition competition(task_.workload, device_, search.strategy, search.seed);
  int trials = 0;
  for (const Measurement& row : fresh_measurements()) {
    if (row.in_final()) continue;
    competition.observe(row.schedule, time_of(row));
    ++trials;
  }
  const auto has_time = [&] { return trials == 0 || std::chrono::steady_clock::now() < search.deadline; };
  const int batch_size = std::clamp(2 * worker_.hello().jobs, 8, 64);
  while (trials < search.trials && has_time()) {
    const std::vector<Schedule> batch = competition.propose(std::min(batch_size, search.trials - trials));
    if (batch.empty()) return;
    for (std::span rest = batch; !rest.empty() && has_time(); rest = rest.subspan(1)) {
      const Measurement trial = measurement_of(rest.front(), worker_.run_trial(task_.workload, rest));
      history_.add_trial(run_, task_.workload, trial);
      competition.observe(trial.schedule, time_of(trial));
      ++trials;
      on_trial(trial);
    }
  }
}

std::vector<Schedule> TaskTuner::finalists() const {
  const std::vector<Measurement> fresh = fresh_measurements();
  std::vector<Schedule> chosen;
  const auto add = [&](const Schedule& schedule) {
    if (std::ranges::find(chosen, schedule) == chosen.end()) chosen.push_back(schedule);
  };
  const std::vector<Measurement> sorted = contenders(fresh, task_.workload, device_, compiler_);
  for (const Measurement& row : sorted) {
    if (!row.in_final() && chosen.size() < kLeaders) add(row.schedule);
  }
  if (std::ranges::find(sorted, default_, &Measurement::schedule) != sorted.end()) add(default_);
  // What a lookup gives now, stale or not, must be beaten here or stay.
  const auto reigning = best_of(history_.measurements(task_.workload, device_), task_.workload, device_, compiler_);
  if (reigning) add(reigning->measurement.schedule);
  return chosen;
}

std::vector<Measurement> TaskTuner::hold_final() {
  const std::vector<Measurement> fresh = fresh_measurements();
  const auto is_decided = [&](const Measurement& row) {
    return row.ok() && row.in_final() && row.created_at_us == fresh.back().created_at_us;
  };
  if (std::ranges::any_of(fresh, is_decided)) return {};
  std::vector<Schedule> entrants = finalists();
  if (entrants.empty()) return {};

  std::vector<Measurement> rows;
  auto outcomes = worker_.run_final(task_.workload, entrants);
  if (!outcomes) {
    // One of them brought the worker down. Each runs alone to tell which, and the others meet again.
    std::erase_if(entrants, [&](const Schedule& schedule) {
      const Measurement alone = measurement_of(schedule, worker_.run_trial(task_.workload, {&schedule, 1}));
      if (!alone.ok()) rows.push_back(alone);
      return !alone.ok();
    });
    if (!entrants.empty()) outcomes = worker_.run_final(task_.workload, entrants);
  }
  for (std::size_t i = 0; outcomes && i < entrants.size(); ++i) {
    rows.push_back(measurement_of(entrants[i], outcomes->at(i)));
  }
  history_.add_final(run_, task_.workload, rows);
  std::erase_if(rows, [](const Measurement& row) { return row.ok(); });
  return rows;
}

TaskResult TaskTuner::result() const {
  const std::vector<Measurement> fresh = fresh_measurements();
  TaskResult result{.task = task_};
  for (const Measurement& row : fresh) {
    result.trials += row.in_final() ? 0 : 1;
    result.failed += row.ok() ? 0 : 1;
    result.wrong += row.outcome.status == Status::wrong ? 1 : 0;
  }
  if (const std::optional<Best> best = best_of(fresh, task_.workload, device_, compiler_)) {
    result.default_us = best->default_us;
    result.best_us = best->measurement.outcome.time_us;
    result.best = best->measurement.schedule;
  }
  return result;
}

}  // namespace qtune
