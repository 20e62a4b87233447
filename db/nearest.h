// What an untuned workload can borrow from a similar one, or from another device.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/history.h"

namespace qtune {

/// In doublings of a size of the matrix products, and never less than in doublings of their multiply-adds. Any other
/// difference counts for a fraction.
double distance_between(const Workload& one, const Workload& other);

/// On the same scale.
double distance_between(const Device& one, const Device& other);

struct Neighbour {
  Workload workload;
  Device device;
  Schedule schedule;
};

/// The closest whose best is valid for `workload` on `device`, and is not among their `own` failures. Another
/// device's best is lent in the form that `for_other_device` gives it.
std::optional<Neighbour> nearest(const History& history, const Workload& workload, const Device& device,
                                 const std::optional<std::string>& compiler, const std::vector<Measurement>& own);

}  // namespace qtune
