#include "tuner/measure/timing.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace qtune {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Seconds kSampleLength(0.002);
constexpr double kMostInferences = 64;
constexpr int kFewestRounds = 3;

double quantile(const std::vector<double>& sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], position - std::floor(position));
}

}  // namespace

Timing summarize(std::vector<double> samples_us) {
  std::ranges::sort(samples_us);
  const double median = quantile(samples_us, 0.5);
  return {median, (quantile(samples_us, 0.75) - quantile(samples_us, 0.25)) / median,
          static_cast<int>(samples_us.size())};
}

int inferences_per_sample(Seconds one_inference) {
  return static_cast<int>(std::clamp(std::ceil(kSampleLength / one_inference), 1.0, kMostInferences));
}

std::vector<Timing> time_interleaved(const std::vector<Stopwatch>& stopwatches, const Effort& effort) {
  const auto warm = Clock::now() + effort.warm_up;
  do {
    for (const Stopwatch& stopwatch : stopwatches) stopwatch();
  } while (Clock::now() < warm);

  const auto end = Clock::now() + effort.limit;
  std::vector<std::vector<double>> samples(stopwatches.size());
  for (int round = 0; round < effort.rounds && (round < kFewestRounds || Clock::now() < end); ++round) {
    for (std::size_t turn = 0; turn < stopwatches.size(); ++turn) {
      const std::size_t index = (round + turn) % stopwatches.size();
      samples[index].push_back(stopwatches[index]());
    }
  }
  std::vector<Timing> timings;
  timings.reserve(samples.size());
  for (std::vector<double>& times : samples) timings.push_back(summarize(std::move(times)));
  return timings;
}

}  // namespace qtune
