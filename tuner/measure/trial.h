#pragma once

#include <vector>

#include "db/measurement.h"
#include "tuner/measure/problem.h"
#include "tuner/measure/timing.h"

namespace qtune {

struct Kernel {
  Plan plan;
  Binary binary;
};

/// A task's two problems. They are made once, since the reference costs more than a trial does.
struct Exam {
  /// Throws std::invalid_argument at once if checking a kernel would take more memory than the machine has.
  Exam(const Workload& workload, std::uint64_t seed);

  Problem before;
  Problem after;
};

/// Checks each kernel, times those that are right side by side, checks what the timed launches wrote, and checks
/// again with other operands on the workspace as the timing left it. Each outcome is ok or wrong: LaunchError and
/// std::bad_alloc pass through, since they leave the whole device in doubt.
std::vector<Outcome> measure(Backend& backend, const Exam& exam, const std::vector<Kernel>& kernels,
                             const Effort& effort);

}  // namespace qtune
