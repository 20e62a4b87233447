// Which task gets the next trials, and how much time is kept for the finals. Nothing here measures or reads a clock.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tuner/finals.h"

namespace qtune {

/// How a task's search stands.
struct Standing {
  std::int64_t count = 1;
  double macs = 1;                     // of all the task's nodes together
  std::vector<double> best_so_far_us;  // after each trial, the history's included; infinite until one has run
  int new_trials = 0;                  // the trials that this run has made
  Seconds spent{0};                    // on the new trials, compiling included
  Seconds quickest = Seconds::max();   // the shortest new trial, compiling left out
  int pending = 0;                     // proposed and not yet measured
  bool waiting = false;                // no more can be proposed until the pending trials are measured
  bool used_up = false;                // every schedule has been proposed
  bool owes_default = false;           // the default's trial is to be repeated, however many others there have been
  bool undecided = false;              // the task needs a final

  int trials() const { return static_cast<int>(best_so_far_us.size()); }
  double best_us() const { return best_so_far_us.empty() ? HUGE_VAL : best_so_far_us.back(); }
};

/// By what fraction one more trial is likely to lower a task's time.
double likely_gain(const Standing& task);

/// Early stopping: whether the task's search has stopped improving.
bool has_settled(const Standing& task);

/// For a command that names no budget.
Seconds default_time(std::size_t tasks);

/// A run needs at least one of the two limits.
struct Limits {
  std::optional<int> trials;  // for each task, the history's included
  std::optional<Seconds> time;
};

class Budget {
 public:
  /// The time counts from `start`. The standings must outlive it.
  Budget(std::vector<const Standing*> tasks, Limits limits, Seconds start);

  /// How many runners work side by side.
  void set_runners(int runners) { runners_ = runners; }

  /// Sets a part of the remaining time aside for finals, and says whether enough is left to be worth a search.
  bool begin_round(Seconds now);

  struct Visit {
    std::size_t task;
    int trials;
  };

  /// With no time limit the tasks go in order. With a limit, every task first gets its default, however late it is.
  /// After that, the next task is the one whose trials are likely to cut the model's latency most for the time they
  /// cost.
  std::optional<Visit> next_visit(Seconds now) const;

  /// Whether the task will never be visited again, however much time is left.
  bool is_done(std::size_t task) const;

  /// When a trial of that task is given up.
  Seconds deadline(std::size_t task) const;

  /// The tasks, by their share of the model's latency, the largest first.
  std::vector<std::size_t> by_weight() const;

  /// The time for that task's finals. Once the search is over, it is scaled so that all finals together end in time.
  Allowance allowance(std::size_t task, Seconds now, bool search_is_over) const;

 private:
  /// What a visit or a final would be worth and would cost.
  struct Forecast {
    double weight_us;  // its part of the model's latency
    Seconds per_trial;
    Allowance finals;
  };

  std::vector<Forecast> forecasts() const;
  /// The time to keep for the finals that are still to be held.
  Seconds reserve(const std::vector<Forecast>& forecasts) const;
  int trials_wanted(const Standing& task) const;

  std::vector<const Standing*> tasks_;
  Limits limits_;
  Seconds end_;
  Seconds time_for_finals_{0};
  int runners_ = 1;
};

}  // namespace qtune
