// Which run-time sizes a plan can take. The rules are data, so that a build can write them out as source code.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/device.h"
#include "runtime/plan.h"
#include "tasks/workload.h"

namespace qtune {

struct RunTimeSize {
  std::string_view name;
  long long Arguments::* member;
};

/// Those that an operator's kernels read. Each must be from 1 to kMaxTensorElements.
std::span<const RunTimeSize> run_time_sizes(Op op);

/// All five sizes as the workload has them, and strides without gaps.
Arguments arguments_of(const Workload& workload);

/// The same workload at the run-time sizes in `arguments`.
Workload resized(Workload workload, const Arguments& arguments);

struct Limit {
  std::string what;  // as in "elements in the output"
  Extent count;      // may pass 2^63, so multiply it out in doubles
  std::int64_t most;
};

/// On each tensor, buffer and grid that grows with a run-time size.
std::vector<Limit> limits_of(const Workload& workload, const Plan& plan, Target target);

/// Throws std::invalid_argument, and otherwise allocates nothing. After it, no Extent of the plan overflows.
void check_sizes(Op op, std::span<const Limit> limits, const Arguments& arguments);

}  // namespace qtune
