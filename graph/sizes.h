// The sizes that a user gives to a model's open dimensions.
#pragma once

#include <map>
#include <string>

#include "graph/array.h"

namespace qtune {

struct ShapeOptions {
  std::map<std::string, Extents> dims;                 // --dim sequence=128,384: the union of the tasks
  std::map<std::string, Extents> inputs;               // --input image=1x3x224x224
  std::vector<std::map<std::string, Extents>> shapes;  // each --shapes: like `inputs`, for one set of sizes
};

/// By the inputs' names.
using InputShapes = std::map<std::string, Extents>;

}  // namespace qtune
