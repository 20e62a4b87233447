#include "search/strategies/trials.h"

#include <algorithm>
#include <cmath>

namespace qtune {

Trial::Trial(int number, std::optional<double> result) : id(number), time(result > 0 ? *result : HUGE_VAL) {}

std::vector<Trial> digest(std::vector<Trial> trials, std::size_t count) {
  std::ranges::stable_sort(trials, {}, &Trial::time);
  if (trials.size() <= count) return trials;
  const std::size_t half = count / 2;
  std::vector<Trial> kept;
  kept.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    kept.push_back(trials[i < half ? i : half + (i - half) * (trials.size() - half) / (count - half)]);
  }
  return kept;
}

std::vector<float> merits(const std::vector<Trial>& trials) {
  constexpr double kTieWidth = 0.02;
  constexpr double kScale = 0.14;
  std::vector<float> values;
  for (const Trial& trial : trials) {
    double wins = 0;
    for (const Trial& other : trials) {
      wins += trial.time == other.time ? 0.5 : 1 / (1 + std::pow(trial.time / other.time, 1 / kTieWidth));
    }
    values.push_back(static_cast<float>(kScale * std::log(wins / (static_cast<double>(trials.size()) - wins))));
  }
  return values;
}

std::size_t trials_without_gain(const std::vector<Trial>& trials) {
  std::size_t count = 0;
  double record = HUGE_VAL;
  for (const Trial& trial : trials) {
    ++count;
    if (trial.time < 0.99 * record) {
      record = trial.time;
      count = 0;
    }
  }
  return count;
}

}  // namespace qtune
