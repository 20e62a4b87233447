#include "tuner/budget.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace qtune {
namespace {

constexpr int kBatch = 8;
constexpr double kUsualGain = 0.3;  // from the first few trials
constexpr double kLargestGain = 0.7;
constexpr int kPatience = 100;
constexpr double kLeastImprovement = 0.01;

constexpr double kShareOfFinals = 0.15;
constexpr double kMargin = 0.01;        // of the time, for printing and for ending the worker
constexpr double kWorthARound = 0.035;  // of the time
constexpr Seconds kUsualTrial(0.3);

/// The logarithm of the factor by which the last `trials` lowered the best.
double improvement(const Standing& task, int trials) {
  if (trials == 0) return 0;
  const double before_us = task.best_so_far_us.at(task.trials() - 1 - trials);
  return before_us == task.best_us() ? 0 : std::min(std::log(before_us / task.best_us()), kLargestGain);
}

}  // namespace

// Each doubling of a search's trials gains about what the last did, or less. A few trials are weak evidence of that,
// so it is averaged with what searches usually gain at that length.
double likely_gain(const Standing& task) {
  const int trials = task.trials() + task.pending;
  const double by_doubling = (improvement(task, task.trials() / 2) + kUsualGain / std::sqrt(trials)) / 2;
  return by_doubling / (trials + kBatch);
}

bool has_settled(const Standing& task) {
  return task.trials() > kPatience && improvement(task, std::max(kPatience, task.trials() / 2)) < kLeastImprovement;
}

Seconds default_time(std::size_t tasks) { return std::clamp(tasks * Seconds(15), Seconds(30), Seconds(600)); }

Budget::Budget(std::vector<const Standing*> tasks, Limits limits, Seconds start)
    : tasks_(std::move(tasks)),
      limits_(limits),
      end_(limits.time ? start + (1 - kMargin) * *limits.time : Seconds::max()) {}

bool Budget::begin_round(Seconds now) {
  if (!limits_.time) return false;
  time_for_finals_ = kShareOfFinals * (end_ - now);
  return end_ - now > kWorthARound * *limits_.time;
}

std::vector<Budget::Forecast> Budget::forecasts() const {
  double timed_us = 0;
  double timed_macs = 0;
  Seconds spent = kUsualTrial;
  int trials = 1;
  for (const Standing* task : tasks_) {
    spent += task->spent;
    trials += task->new_trials;
    if (!std::isfinite(task->best_us())) continue;
    timed_us += static_cast<double>(task->count) * task->best_us();
    timed_macs += task->macs;
  }

  std::vector<Forecast> all;
  double model_us = 0;
  for (const Standing* task : tasks_) {
    // A task that has no time yet is taken to be as efficient as the others.
    const double guess_us = task->macs * (timed_macs > 0 ? timed_us / timed_macs : 1);
    const double weight_us =
        std::isfinite(task->best_us()) ? static_cast<double>(task->count) * task->best_us() : guess_us;
    const Seconds per_trial = (task->spent + kBatch * spent / trials) / (task->new_trials + kBatch);
    // The quickest trial took few samples, so it was mostly loading and checking.
    const Seconds per_entry = std::min(task->quickest, per_trial);
    all.push_back({weight_us, per_trial, {.per_entry = per_entry}});
    model_us += weight_us;
  }
  for (auto& [weight_us, per_trial, finals] : all) {
    finals.time = std::clamp(runners_ * time_for_finals_ * weight_us / model_us, shortest_finals(finals.per_entry),
                             longest_finals(finals.per_entry));
  }
  return all;
}

Seconds Budget::reserve(const std::vector<Forecast>& forecasts) const {
  Seconds sum(0);
  Seconds longest(0);
  for (std::size_t i = 0; i < tasks_.size(); ++i) {
    if (!tasks_[i]->undecided && tasks_[i]->pending == 0) continue;
    sum += forecasts[i].finals.time;
    longest = std::max(longest, forecasts[i].finals.time);
  }
  return std::max(sum / runners_, longest);
}

int Budget::trials_wanted(const Standing& task) const {
  if (task.owes_default && task.pending == 0) return 1;
  if (task.used_up || (limits_.time && has_settled(task))) return 0;
  return limits_.trials ? std::clamp(*limits_.trials - task.trials() - task.pending, 0, kBatch) : kBatch;
}

bool Budget::is_done(std::size_t task) const { return tasks_[task]->pending == 0 && trials_wanted(*tasks_[task]) == 0; }

std::optional<Budget::Visit> Budget::next_visit(Seconds now) const {
  const std::vector<Forecast> all = forecasts();
  Seconds spare = end_ - now - reserve(all);
  for (std::size_t i = 0; i < tasks_.size(); ++i) spare -= tasks_[i]->pending * all[i].per_trial / runners_;

  std::optional<Visit> next;
  double highest = 0;
  for (std::size_t i = 0; i < tasks_.size(); ++i) {
    const Standing& task = *tasks_[i];
    const int wanted = trials_wanted(task);
    if (task.waiting || wanted == 0) continue;
    if (!limits_.time) return Visit{i, wanted};
    if (task.trials() == 0 || task.owes_default) return Visit{i, 1};

    const Seconds new_finals = task.undecided || task.pending > 0 ? Seconds(0) : all[i].finals.time;
    const double affordable = std::min<double>((spare - new_finals) / all[i].per_trial, wanted);
    const double worth = all[i].weight_us * likely_gain(task) / all[i].per_trial.count();
    if (affordable < 1 || worth <= highest) continue;
    highest = worth;
    next = {i, static_cast<int>(affordable)};
  }
  return next;
}

Seconds Budget::deadline(std::size_t task) const {
  return !limits_.time || tasks_[task]->trials() == 0 ? Seconds::max() : end_ - reserve(forecasts()) / 2;
}

std::vector<std::size_t> Budget::by_weight() const {
  const std::vector<Forecast> all = forecasts();
  std::vector<std::size_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t task) { return all[task].weight_us; });
  return order;
}

Allowance Budget::allowance(std::size_t task, Seconds now, bool search_is_over) const {
  if (!limits_.time) return {};
  const std::vector<Forecast> all = forecasts();
  Allowance finals = all[task].finals;
  if (search_is_over && tasks_[task]->undecided) finals.time *= (end_ - now) / reserve(all);
  return finals;
}

}  // namespace qtune
