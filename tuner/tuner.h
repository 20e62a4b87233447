// The loop over a model's tasks, and their budget.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tuner/task_tuner.h"

namespace qtune {

inline constexpr int kDefaultTrials = 64;

/// With both limits, the first that is reached ends a task's search. With neither, each task gets kDefaultTrials.
struct TuneOptions {
  std::string source;           // for the record
  std::optional<int> trials;    // for each task, the history's included
  std::optional<Seconds> time;  // for all tasks, shared out by their multiply-adds
  std::string strategy;
  std::uint32_t seed = 0;
};

struct Progress {
  std::size_t task;  // its position
  int trials;        // of this task
  std::optional<double> best_us;
  double fraction;  // of this command's work
  Seconds time_left;
};

struct Listener {
  std::function<void()> on_start;  // the history has taken its first row
  std::function<void(const Progress&)> on_progress;
  std::function<void(const Task&, const Measurement&)> on_failure;
  std::function<void(std::size_t position, const TaskResult&)> on_task_done;
};

struct TuneReport {
  std::vector<TaskResult> tasks;
  bool interrupted = false;
};

/// On an interrupt the trial in flight is dropped, and the report gives every task as it stands.
TuneReport tune(const std::vector<Task>& tasks, const TuneOptions& options, Worker& worker, History& history,
                const Listener& listener);

}  // namespace qtune
