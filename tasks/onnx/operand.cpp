#include "tasks/onnx/operand.h"

#include <algorithm>

namespace qtune::importer {
namespace {

/// Exporters leave casts from float to float behind, and put one to half precision after a Dequantize.
bool is_float_cast(const Node& node) {
  const auto to = static_cast<Element>(node.attribute("to", 0));
  return node.op == "Cast" && (to == Element::f32 || to == Element::f16);
}

void pass_transpose(const Graph& graph, const Node& node, Operand& operand) {
  if (!node.permutation.empty() && std::ranges::is_sorted(node.permutation)) return;
  const auto& shape = graph[operand.input].shape;
  const bool is_matrix = node.permutation.size() == 2 || (shape && shape->size() == 2);
  operand.shuffled |= operand.reshaped || !is_matrix;
  operand.transposed = !operand.transposed;
}

}  // namespace

std::optional<Operand> trace_operand(const Graph& graph, const std::string& input) {
  Operand operand{.input = input};
  const Node* node = graph.producer(input);
  for (int step = 0; node != nullptr && step < kLongestTrace; ++step, node = graph.producer(node->input(0))) {
    if (node->op == "DequantizeLinear") {
      operand.data = node->input(0);
      operand.scale = node->input(1);
      operand.zero = node->input(2);
      operand.axis = static_cast<std::int64_t>(node->attribute("axis", 1));
      operand.blocked = node->attribute("block_size", 0) != 0;
      return operand;
    }
    if (node->op == "Transpose") {
      pass_transpose(graph, *node, operand);
    } else if (only_reshapes(*node)) {
      operand.reshaped |= node->op != "Identity";
    } else if (!is_float_cast(*node)) {
      break;
    }
  }
  return std::nullopt;
}

Element element_of(const Graph& graph, const Operand& operand) {
  const Element element = graph[operand.data].element;
  return element == Element::unknown ? graph[operand.zero].element : element;
}

}  // namespace qtune::importer
