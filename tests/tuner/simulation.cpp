#include "tests/tuner/simulation.h"

#include <cmath>
#include <numbers>

namespace qtune::test {
namespace {

constexpr double kMacsPerUs = 1e5;
constexpr Seconds kChecking(0.015);
constexpr Seconds kDriftPeriod(20);

}  // namespace

Simulation::Simulation(const World& world)
    : world_(world), station_{.device = world.device, .compiler = "invented", .jobs = 2}, random_(world.seed) {}

double Simulation::true_us(const Workload& workload, const Schedule& schedule) const {
  std::minstd_rand dice(std::hash<std::string>()(to_string(schedule) + std::to_string(macs(workload) + world_.seed)));
  return static_cast<double>(macs(workload)) / kMacsPerUs *
         std::pow(world_.range, std::generate_canonical<float, 24>(dice));
}

TuneReport Simulation::tune(const std::vector<Task>& tasks, const Limits& limits, const Listener& listener) {
  pacer_.reset();
  return qtune::tune(tasks, {.limits = limits, .start = now_, .strategy = "random", .seed = world_.seed}, *this,
                     history, listener);
}

std::vector<Outcome> Simulation::measure(const Workload& workload, const std::vector<Schedule>& schedules,
                                         const Effort& effort) {
  std::vector<Stopwatch> stopwatches;
  for (const Schedule& schedule : schedules) {
    const double time_us = true_us(workload, schedule);
    stopwatches.emplace_back([this, time_us, inferences = inferences_per_sample(Seconds(time_us / 1e6))] {
      const double swing = world_.drift * std::sin(2 * std::numbers::pi * now_ / kDriftPeriod + world_.seed);
      const double sample_us = time_us * (1 + swing) * std::exp(world_.noise * std::normal_distribution()(random_));
      now_ += Seconds(inferences * sample_us / 1e6);
      return sample_us;
    });
  }
  std::vector<Outcome> outcomes;
  for (const auto& [median_us, spread, samples] : time_interleaved(stopwatches, effort, [&] { return now_; })) {
    outcomes.push_back({.time_us = median_us, .spread = spread, .samples = samples});
  }
  return outcomes;
}

std::optional<Outcome> Simulation::run_trial(const Trial& trial) {
  const auto& [workload, schedule] = trial.candidate;
  const bool is_drift_check = trial.role == TimingRole::pacer && trial.effort.most_rounds == kPacerEffort.most_rounds;
  compiled_at_ = now_ + (is_drift_check ? Seconds(0) : world_.compiling);
  now_ = compiled_at_ + kChecking;
  if (now_ > trial.deadline) {
    now_ = trial.deadline;
    return std::nullopt;
  }
  if (trial.role == TimingRole::pacer) {
    pacer_ = trial.candidate;
    return measure(workload, {schedule}, trial.effort).front();
  }
  std::vector<Outcome> pair = measure(workload, {schedule, pacer_.value().schedule}, trial.effort);
  pair.front().pacer_us = pair.back().time_us;
  return pair.front();
}

std::optional<std::vector<Outcome>> Simulation::run_final(const Workload& workload,
                                                          const std::vector<Schedule>& finalists,
                                                          const Effort& effort) {
  pacer_.reset();
  now_ += finalists.size() * kChecking;
  return measure(workload, finalists, effort);
}

}  // namespace qtune::test
