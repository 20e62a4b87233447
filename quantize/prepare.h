#pragma once

#include "graph/graph.h"
#include "formats/onnx/model.h"

namespace qtune::quantize {

/// Throws std::invalid_argument for a model that is quantized already.
void require_float(const importer::Model& model, const importer::Graph& graph);

/// Puts a float model in the form that the rest of this folder expects, with its results unchanged: opset 13 or later,
/// each product's constant operand among Model::weights, batch normalization folded into its convolution, and no two
/// clamps in a row. Throws std::invalid_argument for a model whose weights are not finite.
void prepare(importer::Model& model);

}  // namespace qtune::quantize
