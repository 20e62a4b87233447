// Finds shapes by running the model on made-up inputs.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "formats/onnx/model.h"

namespace qtune::importer {

/// Ones are a safe scale and divisor, a mask that hides nothing, and an index into all but the smallest table.
Arrays inputs_of_ones(const Model& model, const InputShapes& shapes);

/// Fills in the type and shape of each tensor named that lacks one. Throws std::runtime_error.
void probe(const Model& model, const InputShapes& shapes, const std::vector<std::string>& tensors, Graph& graph);

}  // namespace qtune::importer
