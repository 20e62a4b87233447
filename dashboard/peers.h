// Other tuners' times, beside ours.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tasks/workload.h"

namespace qtune::dashboard {

/// The differences that keep a peer's time from being compared with ours; an empty list if there is none. Gives no list
/// if the two workloads do different multiply-adds. A convolution does the same ones whether or not its input is
/// padded.
std::optional<std::vector<std::string>> differences(const Workload& own, const Workload& peer,
                                                    const std::string& their_layout);

}  // namespace qtune::dashboard
