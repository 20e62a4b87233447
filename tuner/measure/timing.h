// How many samples to take, and what to make of them. Nothing here knows a device.
#pragma once

#include <chrono>
#include <vector>

#include "runtime/backend.h"

namespace qtune {

using Seconds = std::chrono::duration<double>;

struct Timing {
  double median_us;
  double spread;  // the interquartile range over the median
  int samples;
};

Timing summarize(std::vector<double> samples_us);

/// Enough inferences in one sample to dwarf the clock's resolution, given how long the host waited for one.
int inferences_per_sample(Seconds one_inference);

struct Effort {
  Seconds warm_up;  // rounds that are thrown away: at least one
  int rounds;
  Seconds limit;  // past it, three rounds are enough
};

inline constexpr Effort kSearchEffort{.warm_up = Seconds(0), .rounds = 7, .limit = Seconds(0.1)};
inline constexpr Effort kFinalEffort{.warm_up = Seconds(0.25), .rounds = 31, .limit = Seconds(2)};

/// Each round takes one sample of each, and starts one further on, so that a drifting clock slows them all alike.
std::vector<Timing> time_interleaved(const std::vector<Stopwatch>& stopwatches, const Effort& effort);

}  // namespace qtune
