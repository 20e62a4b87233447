// The C launcher, linked, for one plan. tables.h describes it.
#pragma once

#include <span>

#include "deploy/launcher/kernels.h"
#include "deploy/launcher/table_builder.h"

namespace qtune {

/// A phase's launches with their argument, checked and ready. It must not outlive its launcher.
class Call {
 public:
  std::size_t launch_count() const { return launches_.size(); }
  const Launch& launch(std::size_t index) const { return launches_[index]; }
  Grid grid(std::size_t index) const;

  const void* argument() const { return call_.argument; }
  std::size_t argument_bytes() const { return call_.launcher->argument_bytes; }

  /// Launches each in turn, on a Module or a program that takes those further arguments.
  void run_on(auto& program, const auto&... others) const {
    for (std::size_t i = 0; i < launch_count(); ++i) program.launch(launch(i), grid(i), argument(), others...);
  }

 private:
  friend class Launcher;

  c::call call_;
  kernels_phase phase_ = KERNELS_RUN;
  std::span<const Launch> launches_;
};

/// Each function throws std::invalid_argument for what the kernel cannot run exactly, and otherwise allocates nothing.
class Launcher {
 public:
  Launcher(const Workload& workload, Plan plan, Target target);

  const Plan& plan() const { return plan_; }

  /// 0 if the weights are variable: each run then packs them into its workspace.
  std::size_t packed_bytes() const { return builder_.launchers.front().packed_bytes; }

  /// Reads only the sizes.
  std::size_t workspace_bytes(const kernels_operands& operands) const;

  Call bind(kernels_phase phase, const kernels_operands& operands) const;

 private:
  Plan plan_;
  TableBuilder builder_;
  c::tables tables_{};
};

/// The position of the kernel that a launcher with these would pick for the workload's sizes.
std::size_t pick_among(std::span<const PlannedKernel> planned, const Workload& workload);

}  // namespace qtune
