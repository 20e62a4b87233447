// Other tuners' times, beside ours.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tasks/workload.h"

namespace qtune::dashboard {

/// What keeps a peer's time from being compared with ours; an empty list if nothing does. Gives no list unless the two
/// do the same multiply-adds, as a convolution does whether its input comes padded or not.
std::optional<std::vector<std::string>> differences(const Workload& ours, const Workload& theirs,
                                                    const std::string& their_layout);

}  // namespace qtune::dashboard
