// Finds shapes by running the model on made-up inputs.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/sizes.h"

namespace qtune {

/// Ones are a safe scale and divisor, a mask that hides nothing, and an index into all but the smallest table.
Arrays inputs_of_ones(const Graph& graph, const InputShapes& shapes);

/// Fills in the type and shape of each tensor named that lacks one. Throws std::runtime_error.
void probe(const InputShapes& shapes, const std::vector<std::string>& tensors, Graph& graph);

}  // namespace qtune
