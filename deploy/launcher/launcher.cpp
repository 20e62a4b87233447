#include "deploy/launcher/launcher.h"

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "deploy/launcher/members.h"

// The launcher's functions are static, so that several builds can be linked into one program. So they are included.
namespace qtune::c {
// NOLINTBEGIN(bugprone-suspicious-include)
#include "deploy/launcher/errors.c"
#include "deploy/launcher/sizes.c"
// The operands' code calls the sizes'.
#include "deploy/launcher/operands.c"
// NOLINTEND(bugprone-suspicious-include)
}  // namespace qtune::c

namespace qtune {
namespace {

void check(kernels_status status) {
  if (status != KERNELS_OK) throw std::invalid_argument(c::error_line);
}

}  // namespace

Grid Call::grid(std::size_t index) const {
  const c::launch& row = call_.tables->launches[call_.kernel->launches[phase_].begin + index];
  const auto count = [&](int axis) { return static_cast<std::int64_t>(c::evaluate(&call_, row.grid[axis])); };
  return {count(0), count(1), count(2)};
}

Launcher::Launcher(const Workload& workload, Plan plan, Target target) : plan_(std::move(plan)), builder_(target) {
  const PlannedKernel only{workload, plan_};
  builder_.add_launcher({&only, 1});
  tables_ = builder_.tables();
}

std::size_t Launcher::workspace_bytes(const kernels_operands& operands) const {
  c::call call;
  check(c::pick_kernel(&call, &tables_, builder_.launchers.data(), &operands));
  return c::workspace_bytes_of(&call);
}

Call Launcher::bind(kernels_phase phase, const kernels_operands& operands) const {
  Call bound;
  bound.phase_ = phase;
  bound.launches_ = phase == KERNELS_PACK ? plan_.pack : plan_.run;
  c::begin_call(&bound.call_, &tables_, builder_.launchers.data(), 0);
  if (phase == KERNELS_RUN) check(c::pick_kernel(&bound.call_, &tables_, builder_.launchers.data(), &operands));
  if (!bound.launches_.empty()) check(c::bind_operands(&bound.call_, phase, &operands));
  return bound;
}

std::size_t pick_among(std::span<const PlannedKernel> planned, const Workload& workload) {
  TableBuilder builder(Target::cpu);  // the target decides only limits
  builder.add_launcher(planned);
  const c::tables tables = builder.tables();
  c::call call;
  c::begin_call(&call, &tables, builder.launchers.data(), 0);
  const GivenOperands sizes(workload);
  check(c::read_sizes(&call, &sizes.all));
  return c::nearest_kernel(&call) - tables.kernels;
}

}  // namespace qtune
