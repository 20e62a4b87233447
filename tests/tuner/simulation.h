// An invented device, on which the real tuning loop runs in simulated time and every true time is known.
#pragma once

#include <random>

#include "tuner/tuner.h"

namespace qtune::test {

struct World {
  Device device = parse_device("Simulated/avx2/2t");
  double noise = 0;    // of a sample: the deviation of its logarithm
  double drift = 0;    // the most by which the device's speed swings either way, with a period of 20 s
  double range = 1.5;  // the slowest schedule's time over the fastest's. Between them they are even in the logarithm.
  Seconds compiling{0.15};
  std::uint32_t seed = 0;
};

class Simulation final : public Runner {
 public:
  explicit Simulation(const World& world);

  double true_us(const Workload& workload, const Schedule& schedule) const;

  /// With the random strategy and this world's seed. The time counts from now.
  TuneReport tune(const std::vector<Task>& tasks, const Limits& limits, const Listener& listener = {});

  const Station& station() const override { return station_; }
  Seconds now() const override { return now_; }
  bool has_pacer(const Workload& workload) const override { return pacer_ && pacer_->workload == workload; }
  std::optional<Outcome> run_trial(const Trial& trial) override;
  Seconds last_measurement() const override { return now_ - compiled_at_; }
  std::optional<std::vector<Outcome>> run_final(const Workload& workload, const std::vector<Schedule>& finalists,
                                                const Effort& effort) override;

  void change_compiler() { station_.compiler += "+"; }

  History history = History::temporary(built_in_registry());

 private:
  std::vector<Outcome> measure(const Workload& workload, const std::vector<Schedule>& schedules, const Effort& effort);

  World world_;
  Station station_;
  std::mt19937_64 random_;
  Seconds now_{0};
  Seconds compiled_at_{0};
  std::optional<Candidate> pacer_;
};

}  // namespace qtune::test
