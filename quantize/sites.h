// The matmuls and convolutions of a float model.
#pragma once

#include <map>
#include <set>

#include "quantize/weights.h"
#include "formats/onnx/model.h"

namespace qtune::quantize {

bool is_product(const Node& node);
inline bool is_convolution(const Node& node) { return node.op == "Conv" || node.op == "ConvTranspose"; }

/// Whether its second operand is a constant: a filter, a matrix, or a stack of matrices.
bool has_weights(const Graph& graph, const Node& node);

/// Whether that is a filter or one matrix, whose channels have scales of their own.
bool has_channel_weights(const Graph& graph, const Node& node);

using Sites = std::set<NodeId>;

struct Survey {
  Graph graph;
  Sites sites;                           // those that can be quantized
  std::map<NodeId, std::string> others;  // and why each of the rest stays in float
};

/// `excluded` are shell patterns, of whole names. Throws std::invalid_argument for one that matches no product.
Survey survey(const Model& model, const std::vector<std::string>& excluded, bool is_dynamic);

}  // namespace qtune::quantize
