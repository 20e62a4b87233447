// Where a model's weights lie in the device's memory, and how they get there from the file.
//
//   [constants that packing reads][packed weights, the largest first][all other constants]
//
// The parts are filled from left to right. Raw weights are read into the space just after their packed form, which
// nothing has filled yet, and are overwritten by what comes next. So loading needs next to no memory of its own.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "deploy/whole/binder.h"
#include "deploy/whole/packing.h"
#include "deploy/whole/weights_file.h"

namespace qtune::whole {

struct WeightsPlan {
  std::map<const std::string*, std::int64_t> constant_offsets;  // of those that stay, by their contents
  std::map<const Invocation*, std::int64_t> packed_offsets;     // for each call with constant weights
  std::vector<c::image_load_step> load_steps;
  std::int64_t bytes = 0;
  WeightsFile file;
};

/// Adds the calls that pack to the image.
WeightsPlan plan_weights(std::span<const Recipe> recipes, CallBinder& binder, ImageWriter& writer);

}  // namespace qtune::whole
