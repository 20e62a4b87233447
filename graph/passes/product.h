// The one recogniser of products: it knows every operator that multiplies matrices, and puts every graph form in the
// same terms. It needs no shapes. Extracting, rewriting, quantizing and comparing all go by it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/passes/operand.h"

namespace qtune {

/// What kind of thing keeps a node from being a task. If a model has no task, this picks the advice.
enum class Cause { unsupported, shapes, weight_only, float_operand, width, subgraph };

struct Obstacle {
  Cause cause = Cause::unsupported;
  std::string reason;
};

/// Only the first three can be tasks. The others have matmuls inside.
enum class Kind { matmul, convolution, transposed_convolution, attention, recurrence, einsum };

/// None unless the node multiplies matrices, in floats or in integers.
std::optional<Kind> kind_of(const Node& node);

/// Whether the node is a MatMul, Gemm, Conv or ConvTranspose: a product of floats, which may be dequantized integers.
bool is_float_product(const Node& node);

/// Whether the node is a Conv or a ConvTranspose.
bool is_float_convolution(const Node& node);

/// Positions among a node's inputs.
struct WeightInputs {
  std::size_t integers;
  std::size_t zero;
};

/// None unless the node is an integer operator whose sums of u8 x s8 saturate in ONNX Runtime without VNNI.
std::optional<WeightInputs> saturating_weights(const Node& node);

/// A product and its operands. The members that are strings name tensors.
struct ProductNode {
  NodeId node = 0;
  bool is_quantized = true;          // if not, both operands are plain floats
  std::optional<Obstacle> obstacle;  // to its being a task; if set, the members below may not be
  Kind kind = Kind::matmul;
  TracedOperand a;
  TracedOperand w;
  bool quantizes_a = false;  // `a.data` is float, and the node begins with a DynamicQuantizeLinear of it
  std::string bias_i32;
  std::string bias_f32;
  std::string out_scale;
  std::string out_zero;
  std::string output;  // empty if the node goes on from the product by itself, as QAttention does
};

/// None for a node that is no product, or one that is never quantized.
std::optional<ProductNode> read_product(const Graph& graph, NodeId id);

/// Every node that multiplies by a quantized tensor, in the graph's order.
std::vector<ProductNode> find_products(const Graph& graph);

/// The tensors whose types and shapes decide the product's workload, with empty names for those left out.
std::vector<std::string> tensors_of(const ProductNode& product);

}  // namespace qtune
