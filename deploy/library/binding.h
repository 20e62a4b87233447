// From a caller's operands to a kernel's argument. This is all that knows both layouts, so either can change.
#pragma once

#include <qtune/qtune.h>

#include <cstdint>
#include <span>
#include <vector>

#include "deploy/library/sizes.h"

namespace qtune::deploy {

inline constexpr std::int64_t kBufferAlignment = 64;

/// A plan with what it was made for. Each function throws std::invalid_argument, and otherwise allocates nothing.
struct Binding {
  Workload workload;
  Device device;
  Plan plan;
  std::vector<Limit> limits = limits_of(workload, plan, device.target);

  std::span<const Launch> launches(qtune_phase phase) const;

  /// Variable weights are packed into the workspace, so that a run writes nothing which another may share.
  std::int64_t packed_bytes() const;
  std::int64_t workspace_bytes(const qtune_operands& operands) const;

  Arguments arguments(qtune_phase phase, const qtune_operands& operands) const;
};

}  // namespace qtune::deploy
