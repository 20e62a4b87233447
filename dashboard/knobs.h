// Which knobs matter.
#pragma once

#include <string>
#include <vector>

#include "db/measurement.h"

namespace qtune::dashboard {

struct KnobEffect {
  struct Level {
    int value;
    std::size_t trials;
    double best_us;
    double median_us;
  };

  std::string knob;
  double importance;  // the share of the variance of log time that it explains alone, beyond chance: 0 to 1
  std::vector<Level> levels;
};

/// The effects seen in one template's timed trials, the most important first. A knob that never varied is left out.
std::vector<KnobEffect> knob_effects(const std::vector<Measurement>& rows, const std::string& template_name);

}  // namespace qtune::dashboard
