// Finds the shapes that matching needs, by the cheapest means first.
#pragma once

#include <optional>
#include <string>

#include "graph/graph.h"
#include "formats/onnx/model.h"

namespace qtune::importer {

struct ShapedGraph {
  Graph graph;
  std::optional<std::string> complaint;  // ONNX Runtime's, if it could not find them all
};

/// The shapes are those at these inputs. Tensor::axes says which of their extents hold at all others too.
ShapedGraph find_shapes(const Model& model, const InputShapes& shapes);

}  // namespace qtune::importer
