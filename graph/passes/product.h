// Finds the quantized matmuls and convolutions, and puts every graph form in the same terms. It needs no shapes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/passes/operand.h"

namespace qtune::importer {

/// What kind of thing keeps a node from being a task. If a model has no task, this picks the advice.
enum class Cause { unsupported, shapes, weight_only, float_operand, width, subgraph };

struct Obstacle {
  Cause cause = Cause::unsupported;
  std::string reason;
};

enum class Kind { matmul, convolution, transposed_convolution };

/// A quantized node and its operands. The members that are strings name tensors.
struct Product {
  NodeId node = 0;
  std::optional<Obstacle> obstacle;  // if set, the members below may not be
  Kind kind = Kind::matmul;
  Operand a;
  Operand w;
  bool quantizes_a = false;  // `a.data` is float, and the node begins with a DynamicQuantizeLinear of it
  std::string bias_i32;
  std::string bias_f32;
  std::string out_scale;
  std::string out_zero;
  std::string output;  // empty if the node goes on from the product by itself, as QAttention does
};

/// Every node that multiplies by a quantized tensor, in the graph's order.
std::vector<Product> find_products(const Graph& graph);

/// The tensors whose types and shapes decide the product's workload, with empty names for those left out.
std::vector<std::string> tensors_of(const Product& product);

}  // namespace qtune::importer
