#pragma once

#include "search/strategies/recording.h"

namespace qtune {

struct ReplayOptions {
  std::string strategy;
  std::uint64_t seed = 0;
  int trials = 256;
  int batch = 1;
  std::optional<double> stop_within;  // a factor of the best time
};

/// The rows that a strategy measures, in order. It learns a row's time only by measuring it. Of rows with one config,
/// the fastest stands for all.
std::vector<std::size_t> replay(const Recording& recording, const ReplayOptions& options, Hints hints = {});

struct ReplayReport {
  struct Gain {
    std::size_t trial;  // from 1
    std::size_t row;
    double time_ms;
  };

  std::vector<std::size_t> rows;  // as `replay` gives them
  std::vector<Gain> gains;        // the trials that were faster than all before them
  std::size_t rows_in_space = 0;
  std::optional<double> best_ms;  // of the whole space; nothing if every row failed
};

/// tune replay. `space` and `priors` are the paths of recordings with the same knobs.
ReplayReport replay_files(const std::string& space, const std::vector<std::string>& priors,
                          const ReplayOptions& options);

}  // namespace qtune
