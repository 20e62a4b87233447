// Holds each operator against the nodes that it replaces. Both get the same tensors, so that no difference carries
// over from one node to the next.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "deploy/onnxruntime/rewrite.h"
#include "formats/onnx/evaluate.h"

namespace qtune::ort {

struct NodeCheck {
  std::string node;
  Type out = Type::s32;
  std::optional<double> error;  // as in a Difference; none if ONNX Runtime cannot run the node
  std::string note;             // what is amiss with ONNX Runtime at this node, if anything is

  /// ONNX Runtime sums a QDQ product in floats, which rounds once for each term and can tip a Quantize over.
  double allowed() const;

  bool holds() const { return error.value_or(0) <= allowed(); }
};

/// In the graph's order. Throws std::runtime_error if the model does not run even with the operators.
std::vector<NodeCheck> check(const Graph& graph, const Replacements& replacements, const Arrays& inputs,
                             const Registrar& registrar);

}  // namespace qtune::ort
