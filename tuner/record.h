#pragma once

#include <string>
#include <vector>

#include "tuner/drift.h"

namespace qtune {

/// One task's trials as a recorded space, which `tune replay` reads. If there are several templates, a column
/// `template` numbers them in the order of their names, and a knob that a template lacks is 0.
std::string record_of(const std::vector<Observation>& trials);

}  // namespace qtune
