#pragma once

#include <qtune/qtune.h>

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "deploy/library/binding.h"
#include "runtime/compiler.h"

namespace qtune::deploy {

/// The same in the C API and in a build's manifest.
std::string program_id_of(const Plan& plan, const Device& device);

}  // namespace qtune::deploy

/// A binding, and the C views of its plan with all that they point to.
struct qtune_plan {  // NOLINT(readability-identifier-naming): C's name
  explicit qtune_plan(qtune::deploy::Binding bound);

  /// Compiles on the first call that succeeds.
  const qtune_binary& compiled() const;

  qtune::deploy::Binding binding;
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
