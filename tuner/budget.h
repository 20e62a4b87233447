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
  double macs = 1;                     // of all its nodes
  std::vector<double> best_so_far_us;  // after each trial, the history's included; infinite until one has run
  int new_trials = 0;                  // this run's
  Seconds spent{0};                    // on those, compiling included
  Seconds quickest = Seconds::max();   // of those, compiling left out
  int pending = 0;                     // proposed and not yet measured
  bool waiting = false;                // it can propose no more until those are
  bool used_up = false;
  bool owes_default = false;  // the default's trial is to be repeated, however many others there have been
  bool undecided = false;     // it needs a final

  int trials() const { return static_cast<int>(best_so_far_us.size()); }
  double best_us() const { return best_so_far_us.empty() ? HUGE_VAL : best_so_far_us.back(); }
};

/// By what fraction one more trial is likely to lower a task's time.
double likely_gain(const Standing& task);

/// Whether its search has stopped improving.
bool has_settled(const Standing& task);

/// For a command that names no budget.
Seconds default_time(std::size_t tasks);

/// At least one of the two.
struct Limits {
  std::optional<int> trials;  // for each task, the history's included
  std::optional<Seconds> time;
};

class Budget {
 public:
  /// The time counts from `start`. The standings must outlive it.
  Budget(std::vector<const Standing*> tasks, Limits limits, Seconds start);

  /// How many work side by side.
  void set_runners(int runners) { runners_ = runners; }

  /// Sets a part of the remaining time aside for finals, and says whether enough is left to be worth a search.
  bool begin_round(Seconds now);

  struct Visit {
    std::size_t task;
    int trials;
  };

  /// With no time limit the tasks go in order. With one, each gets its default however late it is, and then the one
  /// goes next whose trials are likely to take the most off the model's latency for the time they cost.
  std::optional<Visit> next_visit(Seconds now) const;

  /// Whether it will never be visited again, however much time is left.
  bool is_done(std::size_t task) const;

  /// When a trial of that task is given up.
  Seconds deadline(std::size_t task) const;

  /// The heaviest first.
  std::vector<std::size_t> by_weight() const;

  /// For that task's finals. If the search is over they may stretch or shrink, so that all of them end in time.
  Allowance allowance(std::size_t task, Seconds now, bool search_is_over) const;

 private:
  /// What a visit or a final would be worth and would cost.
  struct Forecast {
    double weight_us;  // its part of the model's latency
    Seconds per_trial;
    Allowance finals;
  };

  std::vector<Forecast> forecasts() const;
  Seconds reserve(const std::vector<Forecast>& forecasts) const;
  int trials_wanted(const Standing& task) const;

  std::vector<const Standing*> tasks_;
  Limits limits_;
  Seconds end_;
  Seconds time_for_finals_{0};
  int runners_ = 1;
};

}  // namespace qtune
