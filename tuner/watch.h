#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "db/measurement.h"

namespace qtune {

/// Looks through a run's measurements for what makes their times less trustworthy.
class Watch {
 public:
  /// Each kind of warning is given once in a run.
  std::vector<std::string> warnings_about(std::size_t task, const Measurement& row);

 private:
  enum class Warning { shared, slowed, drifting };

  /// The default's latest times over its first ones, or 1 while there are too few.
  double drift_with(std::size_t task, const Measurement& row);

  std::map<std::size_t, std::vector<double>> paces_us_;
  std::set<Warning> given_;
};

}  // namespace qtune
