#include "quantize/clamps.h"

#include <algorithm>

#include "graph/editor.h"
#include "graph/passes/prune.h"

namespace qtune::quantize {
namespace {

/// Of a Relu of floats, or a Clip with constant bounds.
std::optional<std::pair<float, float>> bounds_of(const Graph& graph, const Node& node) {
  if (graph[node.input(0)].element != Element::f32) return std::nullopt;
  if (node.op == "Relu") return std::pair(0.0F, HUGE_VALF);
  const auto bound = [&](std::size_t position, float open) {
    const std::vector<double>& values = graph[node.input(position)].values;
    if (node.input(position).empty()) return open;
    return values.size() == 1 ? static_cast<float>(values.front()) : NAN;
  };
  const std::pair bounds(bound(1, -HUGE_VALF), bound(2, HUGE_VALF));
  return node.op == "Clip" && bounds.first <= bounds.second ? std::optional(bounds) : std::nullopt;
}

bool does_nothing(const Node& node) { return node.op == "Identity" || (node.op == "Dropout" && node.input(2).empty()); }

/// The Clip that writes the tensor, but for nodes that ONNX Runtime moves a QuantizeLinear back through.
std::optional<NodeId> clip_before(const Graph& graph, std::string tensor) {
  for (int step = 0; step < kLongestTrace; ++step) {
    const Node* const node = graph.producer(tensor);
    if (node == nullptr) break;
    if (node->op == "Clip") return graph[tensor].producer;
    const bool moves = only_reshapes(*node) || does_nothing(*node) || node->op == "Transpose" ||
                       node->op == "MaxPool" || node->op == "Slice";
    tensor = node->input(0);
    if (!moves || !graph.sole_consumer(tensor)) break;
  }
  return std::nullopt;
}

}  // namespace

Graph merge_clamps(const Graph& graph) {
  struct Clamp {
    std::string input;
    std::pair<float, float> bounds;
  };
  Editor editor(graph);
  std::map<std::string, Clamp> clamps;  // by their outputs
  for (const Node& node : editor.source_nodes()) {
    const auto earlier = graph.sole_consumer(node.input(0)) ? clamps.find(node.input(0)) : clamps.end();
    const auto bounds = bounds_of(graph, node);
    if (!bounds || earlier == clamps.end()) {
      if (bounds) clamps[node.output()] = {node.input(0), *bounds};
      if (does_nothing(node) && earlier != clamps.end()) clamps[node.output()] = earlier->second;
      editor.add(node);
      continue;
    }
    const float lo = std::clamp(earlier->second.bounds.first, bounds->first, bounds->second);
    const float hi = std::clamp(earlier->second.bounds.second, bounds->first, bounds->second);
    const Clamp& merged = clamps[node.output()] = {earlier->second.input, {lo, hi}};
    editor.add(
        {.op = "Clip",
         .inputs = {merged.input, editor.constant(array_of({}, {&lo, 1})), editor.constant(array_of({}, {&hi, 1}))},
         .outputs = {node.output()},
         .name = node.label()});
  }
  return pruned(editor.finish());
}

std::map<NodeId, ValueGrid> needless_clips(const Graph& graph, const QuantizedInputs& placement, const Ranges& ranges) {
  std::map<std::pair<std::string, std::string>, std::size_t> uses;  // of a tensor, on the grid of a tensor
  for (const auto& [input, calibrated] : placement) ++uses[{graph.nodes[input.first].input(input.second), calibrated}];
  std::map<NodeId, ValueGrid> clips;
  for (const auto& [use, count] : uses) {
    const auto& [tensor, calibrated] = use;
    if (graph[tensor].is_needed || graph[tensor].consumers.size() != count || !ranges.contains(calibrated)) continue;
    const std::optional<NodeId> clip = clip_before(graph, tensor);
    const auto bounds = clip ? bounds_of(graph, graph.nodes[*clip]) : std::nullopt;
    const ValueGrid& grid = ranges.at(calibrated).grid;
    if (bounds && grid.nearest(bounds->first) == grid.lowest() && grid.nearest(bounds->second) == grid.highest())
      clips[*clip] = grid;
  }
  return clips;
}

}  // namespace qtune::quantize
