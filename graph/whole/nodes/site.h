// Spells out ONNX's operators in a flow's primitives. Each file here has a table of one family of operators.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/passes/match.h"
#include "graph/whole/tensors.h"

namespace qtune::whole {

inline bool is_empty(const Tensor& tensor) { return tensor.shape && elements_of(*tensor.shape) == 0; }

/// A node that is being lowered. All functions throw NotCovered.
struct NodeSite {
  const Graph& graph;  // at fixed sizes, with every tensor stored that depends only on those and on constants
  const Node& node;
  Flow& flow;
  std::function<Ref(const std::string&)> tensor;  // by its name in the graph
  std::vector<Ref> stand_ins;                     // if there are any, they are the inputs

  bool has(std::size_t position) const;
  std::size_t input_count() const { return stand_ins.empty() ? node.inputs.size() : stand_ins.size(); }
  Ref input(std::size_t position) const;
  Ref optional(std::size_t position) const { return has(position) ? input(position) : nullptr; }
  Ref named(const std::string& name) const { return name.empty() ? nullptr : tensor(name); }

  /// The values of an input that must not depend on the data. Empty for one that is left out.
  std::vector<double> numbers(std::size_t position) const;

  /// The same of integers, which older opsets give as an attribute.
  Extents integers(std::size_t position, const std::string& attribute) const;

  /// Counted from the front.
  std::size_t axis(std::int64_t given, std::size_t rank) const;
  std::size_t axis_attribute(std::int64_t usual, std::size_t rank) const;

  Ref real_attribute(const std::string& name, double usual) const { return flow.scalar(node.attribute(name, usual)); }
  bool flag(const std::string& name, bool usual = false) const { return node.attribute(name, usual ? 1 : 0) != 0; }
  std::int64_t opset() const { return graph.opsets.at(""); }

  const Extents& output_shape(std::size_t position = 0) const;
  Type output_type() const { return storage_type_of(graph[node.output()].element); }
};

/// A tensor for each output. Each is then given the output's declared type and shape, so it may be f32 for f16, s32
/// for any integer, and of any shape with the same elements.
using Results = std::vector<Ref>;
using Lowering = std::function<Results(const NodeSite&)>;
using Lowerings = std::map<std::string, Lowering>;

Lowerings arithmetic_lowerings();
Lowerings activation_lowerings();
Lowerings movement_lowerings();
Lowerings gathering_lowerings();
Lowerings reduction_lowerings();
Lowerings image_lowerings();
Lowerings quantized_lowerings();
Lowerings product_lowerings();
Lowerings transformer_lowerings();

/// Of all those. Null if there is none.
const Lowering* lowering_of(const std::string& op);

// What several families share.

/// The run fails if an index is out of range. A negative one counts from the end.
Ref checked_index(Ref index, std::int64_t extent, const NodeSite& site);
Ref gather(Ref data, Ref index, std::size_t axis);
Ref softmax(Ref tensor, const Extents& axes);
Ref mean(Ref tensor, const Extents& axes);

/// Over those axes. The factor and the shift may be null.
Ref layer_norm(Ref tensor, const Extents& axes, Ref epsilon, Ref factor, Ref shift);
Ref rms_norm(Ref tensor, const Extents& axes, Ref epsilon, Ref factor);
Ref gelu_by_tanh(Ref tensor);

/// The same product, as one GELU if it is x / 2 * (1 + erf(x / sqrt(2))) in any order.
Ref with_gelu_recognised(Ref product);

/// Of an image in ONNX's order of axes, over all of its pixels.
Ref global_average(Ref image);

/// DynamicQuantizeLinear: the integers, their scale and their zero point.
Results quantize_dynamically(Ref tensor);

/// In f32, by NumPy's rules. With `interleaves_heads`, a result of [batch][heads][m][n] lies as [batch][m][heads][n].
Ref matmul(Ref first, Ref second, bool interleaves_heads = false);

Results einsum(const NodeSite& site);

/// An int8 product, with the nodes that are folded into it.
Ref lower_match(const Match& match, const NodeSite& site);

/// The rest of a QAttention or an Attention, given Q, K and V side by side.
Results attend_to_projection(Ref projection, const NodeSite& site, std::size_t mask_input, std::size_t past_input);

}  // namespace qtune::whole
