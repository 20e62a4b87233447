// At fixed sizes, much of an exported graph computes nothing but constants: shapes, positions, masks and transposed
// weights. This finds that part, for a runtime to evaluate.
#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "graph/graph.h"

namespace qtune::whole {

/// The tensors whose shapes may depend on the data. A shape that the graph has for one of them held for one input.
std::unordered_set<std::string> of_varying_shape(const Graph& graph);

/// Stores the result of each Shape and Size whose input's shape is known, and is the same for all data.
Graph with_shapes_stored(Graph graph);

/// The tensors that depend on constants alone, are not yet in memory, and are read by a node that does not, or are
/// outputs. Dequantized 8-bit weights and their biases are not among them: products take those as integers.
std::vector<std::string> constants_to_evaluate(const Graph& graph);

/// Stores those tensors, and removes the nodes that computed them.
Graph with_constants(Graph graph, std::vector<NamedArray> constants);

/// Whether an If of the main graph has a stored condition, as PyTorch's for a squeeze() then has.
bool has_decided_branch(const Graph& graph);

/// Replaces each such If by the nodes of the branch that it takes.
Graph with_branches_taken(Graph graph);

}  // namespace qtune::whole
