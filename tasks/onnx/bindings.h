// From --dim and --input to a shape for every input.
#pragma once

#include <string>
#include <vector>

#include "tasks/onnx/extract.h"
#include "tasks/onnx/model.h"

namespace qtune::importer {

/// The most combinations of --dim values. Each may cost a run of the model.
inline constexpr std::size_t kMaxCombinations = 256;

struct Bindings {
  std::vector<InputShapes> shapes;  // one for each combination of --dim values
  std::vector<std::string> notices;
};

/// Throws std::invalid_argument.
Bindings bind_inputs(const std::vector<Input>& inputs, const ShapeOptions& options);

}  // namespace qtune::importer
