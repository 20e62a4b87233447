#pragma once

#include "graph/graph.h"
#include "formats/onnx/model.h"

namespace qtune::importer {

/// The model's graph, with the types and shapes that ONNX's own inference finds. `shapes` may leave inputs out,
/// and may name inner tensors.
Graph infer_graph(const Model& model, const InputShapes& shapes);

/// The same of another skeleton over the model's weights, with no input bound.
Graph infer_graph_of(const Model& model, const Skeleton& skeleton);

}  // namespace qtune::importer
