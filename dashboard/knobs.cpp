#include "dashboard/knobs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace qtune::dashboard {
namespace {

/// The sum of the squared deviations of the times' logarithms from their mean.
double sum_of_squares(const std::vector<double>& times_us) {
  double mean = 0;
  for (const double time_us : times_us) mean += std::log(time_us) / static_cast<double>(times_us.size());
  double sum = 0;
  for (const double time_us : times_us) sum += std::pow(std::log(time_us) - mean, 2);
  return sum;
}

KnobEffect effect_of(const std::string& knob, std::map<int, std::vector<double>>& times_by_value) {
  KnobEffect effect{knob};
  std::vector<double> all;
  double within = 0;
  for (auto& [value, times_us] : times_by_value) {
    std::ranges::sort(times_us);
    const std::size_t count = times_us.size();
    effect.levels.push_back(
        {value, count, times_us.front(), std::midpoint(times_us[(count - 1) / 2], times_us[count / 2])});
    within += sum_of_squares(times_us);
    all.insert(all.end(), times_us.begin(), times_us.end());
  }
  // This is the adjusted R squared: without the degrees of freedom, a knob would gain by merely having many values.
  const double total = sum_of_squares(all) / static_cast<double>(all.size() - 1);
  const auto freedom = static_cast<double>(all.size() - times_by_value.size());
  effect.importance = freedom > 0 && total > 0 ? std::max(0.0, 1 - within / freedom / total) : 0;
  return effect;
}

}  // namespace

std::vector<KnobEffect> knob_effects(const std::vector<Measurement>& rows, const std::string& template_name) {
  std::map<std::string, std::map<int, std::vector<double>>> times_us;
  for (const Measurement& row : rows) {
    if (!row.ok() || !row.in_search() || row.schedule.template_name != template_name) continue;
    for (const auto& [knob, value] : row.schedule.config) times_us[knob][value].push_back(row.outcome.time_us);
  }
  std::vector<KnobEffect> effects;
  for (auto& [knob, by_value] : times_us) {
    if (by_value.size() > 1) effects.push_back(effect_of(knob, by_value));
  }
  std::ranges::stable_sort(effects, std::greater(), &KnobEffect::importance);
  return effects;
}

}  // namespace qtune::dashboard
