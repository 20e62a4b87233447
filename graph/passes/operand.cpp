#include "graph/passes/operand.h"

#include <algorithm>
#include <utility>

namespace qtune {
namespace {

/// Exporters leave casts from float to float behind, and put one to half precision after a Dequantize.
bool is_float_cast(const Node& node) {
  const auto to = static_cast<Element>(node.attribute("to", 0));
  return node.op == "Cast" && (to == Element::f32 || to == Element::f16 || to == Element::f64 || to == Element::bf16);
}

/// From a walk in the order of `data`.
std::optional<Walk> follow(const Graph& graph, const TracedOperand& operand, Walk stored) {
  std::optional<Walk> walk = std::move(stored);
  for (const auto& [input, permutation] : operand.transpositions) {
    if (!walk || !graph[input].shape) return std::nullopt;
    walk = transpose(*walk, *graph[input].shape, permutation);
  }
  return walk;
}

}  // namespace

std::optional<TracedOperand> trace_operand(const Graph& graph, const std::string& input) {
  TracedOperand operand{.input = input};
  const Node* node = graph.producer(input);
  for (int step = 0; node != nullptr && step < kLongestTrace; ++step, node = graph.producer(node->input(0))) {
    if (node->op == "DequantizeLinear") {
      operand.data = node->input(0);
      operand.scale = node->input(1);
      operand.zero = node->input(2);
      operand.axis = static_cast<std::int64_t>(node->attribute("axis", 1));
      operand.blocked = node->attribute("block_size", 0) != 0;
      std::ranges::reverse(operand.transpositions);
      return operand;
    }
    if (node->op == "Transpose") {
      operand.transpositions.push_back({node->input(0), node->list("perm")});
    } else if (!only_reshapes(*node) && !is_float_cast(*node)) {
      break;
    }
  }
  return std::nullopt;
}

std::vector<std::string> tensors_of(const TracedOperand& operand) {
  std::vector<std::string> names{operand.input, operand.data, operand.scale, operand.zero};
  for (const Transposition& transposition : operand.transpositions) names.push_back(transposition.input);
  return names;
}

Element element_of(const Graph& graph, const TracedOperand& operand) {
  const Element element = graph[operand.data].element;
  return element == Element::unknown ? graph[operand.zero].element : element;
}

bool is_per_tensor(const Graph& graph, const TracedOperand& operand) {
  return graph.is_at_most_one(operand.scale) && graph.is_at_most_one(operand.zero);
}

std::optional<Walk> walk_of(const Graph& graph, const TracedOperand& operand) {
  const auto& stored = graph[operand.data].shape;
  const auto& read = graph[operand.input].shape;
  if (!stored || !read || elements_of(*stored) != elements_of(*read)) return std::nullopt;
  return follow(graph, operand, in_order(elements_of(*stored)));
}

std::optional<Walk> walk_of_scales(const Graph& graph, const TracedOperand& operand) {
  const Extents& shape = *graph[operand.data].shape;
  const std::int64_t axis = *operand.axis < 0 ? *operand.axis + std::ssize(shape) : *operand.axis;
  if (axis < 0 || axis >= std::ssize(shape)) return std::nullopt;
  for (const std::string& name : {operand.scale, operand.zero}) {
    if (!graph.is_at_most_one(name) && elements_of(*graph[name].shape) != shape[axis]) return std::nullopt;
  }
  Walk stored;
  for (std::int64_t i = 0; i < std::ssize(shape); ++i) stored.push_back({shape[i], i == axis ? 1 : 0});
  return follow(graph, operand, join({stored}));
}

}  // namespace qtune
