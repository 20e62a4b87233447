// A failure that may have been the environment's is tried again by the next run. The rows are one task's on one device,
// oldest first.
#pragma once

#include <vector>

#include "db/measurement.h"

namespace qtune {

/// The schedules whose every trial had such a failure, in the order in which they were first tried. Timeouts are slow,
/// so a schedule that timed out in two runs is left out, unless it is the default.
std::vector<Schedule> schedules_to_retry(const std::vector<Measurement>& rows);

/// Removes each such failure whose schedule was measured again later.
std::vector<Measurement> without_retried(std::vector<Measurement> rows);

}  // namespace qtune
