// Which calls can share packed weights.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/plan.h"
#include "tasks/recipe.h"

namespace qtune::whole {

/// What a call packs. It is equal for one node at all of a model's sizes.
struct PackedSource {
  std::string family;  // the workload's key, less what has no bearing on packing
  std::vector<std::pair<const std::string*, std::int64_t>> operands;  // that packing reads: contents and an offset

  auto operator<=>(const PackedSource&) const = default;
};

/// Nothing if the call has no constant weights.
std::optional<PackedSource> packed_source_of(const Recipe& recipe, const Invocation& call);

/// How a kernel packs. Calls with the same source and the same form share one packed copy.
struct PackedForm {
  std::string layout;
  std::int64_t bytes = 0;

  auto operator<=>(const PackedForm&) const = default;
};

PackedForm packed_form_of(const Workload& workload, const Plan& plan);

}  // namespace qtune::whole
