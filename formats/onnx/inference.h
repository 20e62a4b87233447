#pragma once

#include "graph/graph.h"
#include "graph/sizes.h"

namespace qtune {

/// The graph with the types and shapes that ONNX's own inference finds, in place of those that it had. `shapes` may
/// leave inputs out, and may name inner tensors.
Graph infer_types(Graph graph, const InputShapes& shapes = {});

}  // namespace qtune
