#pragma once

#include <qtune/qtune.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "deploy/launcher/launcher.h"
#include "runtime/compiler.h"

namespace qtune::deploy {

/// The same in the C API and in a build's manifest.
std::string program_id_of(const Plan& plan, const Device& device);

/// A caller's struct of any version, as the launcher takes it. Both throw std::invalid_argument.
kernels_operands operands_from(const qtune_operands* given);
kernels_phase phase_from(qtune_phase phase);

}  // namespace qtune::deploy

/// A launcher, and the C views of its plan with all that they point to.
struct qtune_plan {  // NOLINT(readability-identifier-naming): C's name
  qtune_plan(const qtune::Workload& workload, const qtune::Device& target, qtune::Plan made);

  /// Compiles on the first call that succeeds.
  const qtune_binary& compiled() const;

  qtune::Device device;
  std::shared_ptr<const qtune::Launcher> launcher;  // kernels share it, and may outlive the plan
  qtune_plan_info info{};

 private:
  std::string program_id_;
  std::string options_;
  std::vector<const char*> header_names_;
  std::vector<const char*> header_texts_;

  mutable std::mutex compiling_;
  mutable std::optional<qtune::Binary> binary_;
  mutable qtune_binary binary_view_{};
};
