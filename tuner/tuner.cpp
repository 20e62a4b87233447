#include "tuner/tuner.h"

#include <algorithm>
#include <limits>

#include "tuner/interrupt.h"

namespace qtune {
namespace {

using Clock = std::chrono::steady_clock;

/// What a command may spend, and how much of that has gone.
class Budget {
 public:
  Budget(const TuneOptions& options, const std::vector<TaskResult>& before)
      : trials_(options.trials.value_or(options.time ? std::numeric_limits<int>::max() : kDefaultTrials)),
        time_(options.time) {
    for (const TaskResult& task : before) {
      trials_to_do_ += std::max(0, trials_ - task.trials);
      macs_left_ += total_macs(task.task);
    }
  }

  int trials() const { return trials_; }

  /// Call once for each task, in order. What one leaves unused goes to those after it.
  Clock::time_point start_task(const Task& task) {
    const double share = std::min(1.0, total_macs(task) / macs_left_);
    macs_left_ -= total_macs(task);
    if (!time_) return Clock::time_point::max();
    const Seconds search_time = (*time_ - elapsed()) * share - kTimeForFinal;
    return Clock::now() + std::chrono::duration_cast<Clock::duration>(search_time);
  }

  void count_trial() { ++trials_done_; }

  double fraction() const {
    return std::min(1.0, std::max(trials_done_ / std::max(trials_to_do_, 1.0), time_ ? elapsed() / *time_ : 0));
  }

  Seconds time_left() const { return elapsed() * (1 - fraction()) / fraction(); }

 private:
  static constexpr Seconds kTimeForFinal{1};

  Seconds elapsed() const { return Clock::now() - start_; }

  int trials_;
  std::optional<Seconds> time_;
  Clock::time_point start_ = Clock::now();
  double trials_to_do_ = 0;
  double trials_done_ = 0;
  double macs_left_ = 0;
};

std::vector<TaskResult> results_of(const std::vector<TaskTuner>& tuners) {
  std::vector<TaskResult> results;
  results.reserve(tuners.size());
  for (const TaskTuner& tuner : tuners) results.push_back(tuner.result());
  return results;
}

}  // namespace

TuneReport tune(const std::vector<Task>& tasks, const TuneOptions& options, Worker& worker, History& history,
                const Listener& listener) {
  const protocol::Hello& hello = worker.hello();
  const RunId run = history.add_run(
      {hello.device, tasks, QTUNE_VERSION, options.source, options.strategy, options.seed, hello.host, hello.hardware});
  std::vector<TaskTuner> tuners;
  tuners.reserve(tasks.size());
  for (const Task& task : tasks) tuners.emplace_back(task, worker, history, run);
  const std::vector<TaskResult> before = results_of(tuners);
  Budget budget(options, before);
  listener.on_start();

  try {
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      Progress progress{.task = i, .trials = before[i].trials, .best_us = before[i].best_us};
      const auto on_trial = [&](const Measurement& trial) {
        if (!trial.ok()) listener.on_failure(tasks[i], trial);
        if (trial.ok())
          progress.best_us = std::min(trial.outcome.time_us, progress.best_us.value_or(trial.outcome.time_us));
        budget.count_trial();
        ++progress.trials;
        progress.fraction = budget.fraction();
        progress.time_left = budget.time_left();
        listener.on_progress(progress);
      };
      tuners[i].search({options.strategy, options.seed, budget.trials(), budget.start_task(tasks[i])}, on_trial);
      for (const Measurement& failure : tuners[i].hold_final()) listener.on_failure(tasks[i], failure);
      listener.on_task_done(i, tuners[i].result());
    }
  } catch (const Interrupted&) {
    return {results_of(tuners), /*interrupted=*/true};
  }
  return {results_of(tuners)};
}

}  // namespace qtune
