// From --dim and --input to a shape for every input.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/sizes.h"

namespace qtune {

/// The most combinations of --dim values. Each may cost a run of the model.
inline constexpr std::size_t kMaxCombinations = 256;

struct Bindings {
  std::vector<InputShapes> shapes;  // one for each combination of --dim values
  std::vector<std::string> notices;
};

/// "batchx3x224x224" would be hard to read, so: "[batch, 3, 224, 224]".
std::string declaration_of(const std::vector<Dimension>& dimensions);

/// Whether the shape is one that the model declares.
bool allows(const Declaration& input, const Extents& shape);

/// Throws std::invalid_argument.
Bindings bind_inputs(const std::vector<Declaration>& inputs, const ShapeOptions& options);

/// As in "batch=1 sequence=128" or "image=1x3x224x224": what each --dim and --shapes gives in these shapes.
std::string name_of_sizes(const std::vector<Declaration>& inputs, const ShapeOptions& options,
                          const InputShapes& shapes);

/// The shapes with each dimension that `dims` names at the nearest of its sizes. Throws std::invalid_argument.
InputShapes nearest_shapes(const std::vector<Declaration>& inputs, InputShapes shapes,
                           const std::map<std::string, Extents>& dims);

}  // namespace qtune
