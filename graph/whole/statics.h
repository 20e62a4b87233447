// At fixed sizes, much of an exported graph computes nothing but constants: shapes, positions, masks and transposed
// weights. This finds that part, for a runtime to evaluate.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace qtune::whole {

/// Stores the result of each Shape and Size whose input's shape is known, and is the same for all data.
Graph with_shapes_stored(Graph graph);

/// The tensors that depend on constants alone, are not yet in memory, and are read by a node that does not, or are
/// outputs. Dequantized 8-bit weights and their biases are not among them: products take those as integers.
std::vector<std::string> constants_to_evaluate(const Graph& graph);

/// Stores those tensors, and removes the nodes that computed them.
Graph with_constants(Graph graph, std::vector<NamedArray> constants);

}  // namespace qtune::whole
