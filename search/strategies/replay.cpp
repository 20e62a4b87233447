#include "search/strategies/replay.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <stdexcept>

namespace qtune {
namespace {

std::vector<int> values_of(const Config& config) {
  const auto values = std::views::values(config);
  return {values.begin(), values.end()};
}

/// Nothing if every sample failed.
std::optional<double> best_time(const std::vector<Sample>& samples) {
  std::optional<double> best;
  for (const Sample& sample : samples) {
    if (sample.time && (!best || sample.time < best)) best = sample.time;
  }
  return best;
}

}  // namespace

std::vector<std::size_t> replay(const Recording& recording, const ReplayOptions& options, Hints hints) {
  const auto time_of = [&](std::size_t row) { return recording[row].time.value_or(HUGE_VAL); };
  std::map<std::vector<int>, std::size_t> row_of;
  for (std::size_t row = 0; row < recording.size(); ++row) {
    std::size_t& known = row_of.try_emplace(values_of(recording[row].config), row).first->second;
    if (time_of(row) < time_of(known)) known = row;
  }
  const auto names = std::views::keys(recording.at(0).config);
  const auto listed = std::views::keys(row_of);
  const auto strategy =
      make_strategy(options.strategy, Space::listed({names.begin(), names.end()}, {listed.begin(), listed.end()}),
                    options.seed, std::move(hints));

  const double goal = options.stop_within.value_or(0) * best_time(recording).value_or(0);
  const int trials = std::min(options.trials, static_cast<int>(row_of.size()));
  std::vector<std::size_t> rows;
  for (int done = 0; done < trials; done += options.batch) {
    for (const Config& config : strategy->propose(std::min(options.batch, trials - done))) {
      rows.push_back(row_of.at(values_of(config)));
      if (time_of(rows.back()) <= goal) return rows;
      strategy->observe(config, recording[rows.back()].time);
    }
  }
  return rows;
}

ReplayReport replay_files(const std::string& space, const std::vector<std::string>& priors,
                          const ReplayOptions& options) {
  const double factor = options.stop_within.value_or(1);
  const bool is_sensible = factor >= 1 && factor <= 1000;
  if (!is_sensible) {
    throw std::invalid_argument("--stop-within is a factor of the best time; give 1 to 1000, such as 1.05");
  }
  std::vector<std::string> paths = priors;
  paths.insert(paths.begin(), space);
  std::vector<Recording> recordings = read_recordings(paths);
  const Recording recording = std::move(recordings.front());
  recordings.erase(recordings.begin());

  ReplayReport report{.rows = replay(recording, options, {.priors = std::move(recordings)}),
                      .rows_in_space = recording.size(),
                      .best_ms = best_time(recording)};
  for (std::size_t trial = 0; trial < report.rows.size(); ++trial) {
    const std::size_t row = report.rows[trial];
    const std::optional<double> time_ms = recording[row].time;
    if (time_ms && (report.gains.empty() || *time_ms < report.gains.back().time_ms)) {
      report.gains.push_back({trial + 1, row, *time_ms});
    }
  }
  return report;
}

}  // namespace qtune
