// Results, as the strategies that learn see them.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace qtune {

struct Trial {
  Trial(int number, std::optional<double> result);

  int id;
  double time;  // infinite for a failure
};

/// At most `count` trials, fastest first. If there are more, half are the fastest and half are spread evenly over the
/// rest.
std::vector<Trial> digest(std::vector<Trial> trials, std::size_t count);

/// What a model learns in place of times, whose slow tail would swamp it: the log-odds of beating another trial,
/// scaled to about -0.7 to 0.7. Times within a few percent nearly tie, so that noise on a plateau is no slope.
std::vector<float> merits(const std::vector<Trial>& trials);

/// How many trials have passed since one was better than all before it by 1%.
std::size_t trials_without_gain(const std::vector<Trial>& trials);

}  // namespace qtune
