#include "deploy/onnxruntime/operands.h"

#include <deque>

namespace qtune::ort {
namespace {

/// Integers, and the nodes that rearrange them, in the order in which they do.
struct Path {
  std::string start;
  std::deque<NodeId> moves;
};

bool is_move(const Node& node) { return node.op == "Transpose" || only_reshapes(node); }

/// Follows the start back through the moves whose results nothing else needs. An Identity may be part of an operator.
void extend(const Graph& graph, Path& path) {
  for (int step = 0; step < kLongestTrace && graph.sole_consumer(path.start); ++step) {
    const Node* const node = graph.producer(path.start);
    if (node == nullptr || !is_move(*node) || node->op == "Identity") return;
    path.moves.push_front(*graph[path.start].producer);
    path.start = node->input(0);
  }
}

/// Whether a Quantize with one scale gives back the integers that `node` was given.
bool undoes(const Graph& graph, const Node& quantize, const Node* node) {
  if (node == nullptr || node->op != "DequantizeLinear") return false;
  const auto is_same = [&](std::size_t position) {
    const Tensor& first = graph[node->input(position)];
    const Tensor& second = graph[quantize.input(position)];
    return first.values.size() == 1 && first.values == second.values && first.element == second.element;
  };
  const Tensor& scale = graph[node->input(1)];
  return is_same(1) && is_same(2) && scale.element == Element::f32 && scale.values[0] > 1e-30 && scale.values[0] < 1e30;
}

/// Goes on from the start through moves, and through each Quantize that commutes with those before it.
void extend_through_quantization(Editor& editor, const Graph& graph, Path& path) {
  for (int step = 0; step < kLongestTrace; ++step) {
    extend(graph, path);
    const Node* const node = graph.producer(path.start);
    if (node == nullptr || node->op != "QuantizeLinear" || !graph.sole_consumer(path.start)) return;
    if (!graph[node->input(1)].is_single() || node->attribute("block_size", 0) != 0) return;
    Path floats{node->input(0), path.moves};
    extend(graph, floats);
    if (floats.moves == path.moves) return;  // the Quantize may be part of an operator by now
    if (const Node* const source = graph.producer(floats.start); undoes(graph, *node, source)) {
      path = {source->input(0), floats.moves};
      continue;
    }
    path = {editor.repeat(*node, floats.start), floats.moves};
    return;
  }
}

Path path_of(const Graph& graph, const View& operand) {
  Path path{operand.read};
  for (; path.start != operand.tensor; path.start = graph.producer(path.start)->input(0)) {
    if (is_move(*graph.producer(path.start))) path.moves.push_front(*graph[path.start].producer);
  }
  return path;
}

std::string add_moves(Editor& editor, const Graph& graph, Path path) {
  for (const NodeId id : path.moves) path.start = editor.repeat(graph.nodes[id], path.start);
  return path.start;
}

}  // namespace

std::string add_rearranged(Editor& editor, const Graph& graph, const View& operand) {
  Path path = path_of(graph, operand);
  extend_through_quantization(editor, graph, path);
  return add_moves(editor, graph, path);
}

Strided add_strided(Editor& editor, const Graph& graph, const View& operand, bool is_transposed) {
  Path path = path_of(graph, operand);
  const std::size_t traced = path.moves.size();
  extend_through_quantization(editor, graph, path);
  const std::size_t untraced = path.moves.size() - traced;

  // The key knows which axis the traced moves leave contiguous. An earlier one must not change that.
  Extents permutation = is_transposed ? Extents{1, 0} : Extents{};
  for (; !path.moves.empty(); path.moves.pop_back()) {
    const Extents earlier = graph.nodes[path.moves.back()].list("perm");
    if (earlier.empty() || (path.moves.size() <= untraced && earlier.back() != std::ssize(earlier) - 1)) break;
    for (std::int64_t& axis : permutation) axis = earlier.at(axis);
    if (permutation.empty()) permutation = earlier;
  }
  return {add_moves(editor, graph, path), permutation};
}

}  // namespace qtune::ort
