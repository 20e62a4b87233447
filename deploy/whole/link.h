// From recipes and their compiled kernels to an image and its weights. It needs no device.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "deploy/emit/build.h"
#include "deploy/whole/weights_file.h"
#include "tasks/recipe.h"

namespace qtune::whole {

struct SignatureFacts {
  std::string sizes;  // the recipe's; if it has none, the inputs' shapes
  std::int64_t launches = 0;
  std::int64_t arena_bytes = 0;
};

struct Linked {
  std::string image;
  WeightsFile weights;
  std::int64_t weight_bytes = 0;           // in the device's memory
  std::vector<SignatureFacts> signatures;  // one for each recipe
};

/// The recipes are of one model, and `build` has a kernel for each of their calls. The same arguments give the same
/// bytes. Throws std::logic_error for a recipe that reads or writes what it may not.
Linked link(std::span<const Recipe> recipes, const aot::Build& build);

/// As NumPy names a Port's element.
std::string_view type_name_of(const Port& port);

}  // namespace qtune::whole
