#include "tuner/watch.h"

#include <algorithm>

#include "base/format.h"
#include "tuner/drift.h"
#include "tuner/measure/timing.h"

namespace qtune {
namespace {

constexpr int kWindow = 7;
constexpr double kNotableDrift = 1.15;

}  // namespace

double Watch::drift_with(std::size_t task, const Measurement& row) {
  std::vector<double>& paces_us = paces_us_[task];
  if (const std::optional<double> pace_us = pace_of(row)) paces_us.push_back(*pace_us);
  if (std::ssize(paces_us) < 2 * kWindow) return 1;
  return summarize({paces_us.end() - kWindow, paces_us.end()}).median_us /
         summarize({paces_us.begin(), paces_us.begin() + kWindow}).median_us;
}

std::vector<std::string> Watch::warnings_about(std::size_t task, const Measurement& row) {
  std::vector<std::string> warnings;
  const auto is_news = [&](Warning warning) { return given_.insert(warning).second; };
  const Conditions& gpu = row.outcome.conditions;
  if (gpu.other_processes > 0 && is_news(Warning::shared)) {
    warnings.push_back(text::format(
        "{} other process{} using the GPU, which can spoil the timings; nvidia-smi names {}", *gpu.other_processes,
        gpu.other_processes == 1 ? " is" : "es are", gpu.other_processes == 1 ? "it" : "them"));
  }
  if (is_slowed(gpu) && is_news(Warning::slowed)) {
    warnings.emplace_back("the GPU is slowing itself for heat or for want of power; check its cooling and its supply");
  }
  const double drift = drift_with(task, row);
  if (std::max(drift, 1 / drift) > kNotableDrift && is_news(Warning::drifting)) {
    warnings.push_back(text::format(
        "the device's speed is drifting: a default now takes {:.2f} times as long; trust the gains more than the times",
        drift));
  }
  return warnings;
}

}  // namespace qtune
