// The work of every product in a float model, whether or not it can be quantized.
#pragma once

#include <map>

#include "quantize/observe.h"
#include "graph/graph.h"

namespace qtune::quantize {

/// Matmuls and convolutions, and the operators that have some inside: attention, recurrences, Einsum and fusions.
bool multiplies_matrices(const Node& node);

/// On the first sample. Nodes in subgraphs are left out, as nothing says how often they run.
std::map<NodeId, double> count_multiply_adds(const Model& model, const Graph& graph, const std::vector<NodeId>& nodes,
                                             const Samples& samples, int threads);

}  // namespace qtune::quantize
