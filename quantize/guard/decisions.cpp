#include "quantize/guard/decisions.h"

#include <algorithm>
#include <unordered_set>

#include "graph/editor.h"

namespace qtune::quantize {
namespace {

const std::map<std::string, std::vector<std::size_t>> kDecidingInputs{
    {"Compress", {1}}, {"ConstantOfShape", {0}}, {"Expand", {1}},  {"If", {0}},       {"NonMaxSuppression", {0, 1}},
    {"NonZero", {0}},  {"Range", {0, 1, 2}},     {"Reshape", {1}}, {"Slice", {1, 2}}, {"Tile", {1}},
    {"TopK", {0, 1}},  {"Unique", {0}}};

/// For each node, whether its outputs depend on the values of the model's inputs, and not just on their shapes.
std::vector<bool> follows_values(const Graph& graph) {
  std::vector<bool> follows(graph.nodes.size());
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    const auto input_follows = [&](const std::string& name) {
      const Tensor& input = graph[name];
      return input.producer ? follows[*input.producer] : !name.empty() && !input.constant;
    };
    const bool has_subgraph = node.op == "If" || node.op == "Loop" || node.op == "Scan";
    follows[id] =
        node.op != "Shape" && node.op != "Size" && (has_subgraph || std::ranges::any_of(node.inputs, input_follows));
  }
  return follows;
}

}  // namespace

std::vector<Decision> find_decisions(const Graph& graph) {
  const std::vector<bool> follows = follows_values(graph);
  std::vector<Decision> decisions;
  for (NodeId id = 0; id < graph.nodes.size() && !graph.nodes[id].is_in_subgraph(); ++id) {
    const auto positions = kDecidingInputs.find(graph.nodes[id].op);
    if (positions == kDecidingInputs.end()) continue;
    for (const std::size_t position : positions->second) {
      const std::optional<NodeId> producer = graph[graph.nodes[id].input(position)].producer;
      if (producer && follows[*producer]) decisions.push_back({id, position});
    }
  }
  return decisions;
}

std::vector<std::string> tensors_of(const Graph& graph, const std::vector<Decision>& decisions) {
  std::vector<std::string> tensors;
  tensors.reserve(decisions.size());
  for (const auto& [node, position] : decisions) tensors.push_back(graph.nodes[node].input(position));
  return tensors;
}

std::vector<std::string> floats_before(const Graph& graph, const std::vector<std::string>& tensors) {
  const std::vector<bool> follows = follows_values(graph);
  std::vector<std::string> found;
  std::unordered_set<std::string> seen;
  for (std::vector<std::string> waiting(tensors.rbegin(), tensors.rend()); !waiting.empty();) {
    const std::string name = std::move(waiting.back());
    waiting.pop_back();
    const Tensor& tensor = graph[name];
    if (!tensor.producer || !follows[*tensor.producer] || !seen.insert(name).second) continue;
    const Node& node = graph.nodes[*tensor.producer];
    const bool is_rounded = node.op == "Ceil" || node.op == "Floor" || node.op == "Round";
    if ((tensor.element == Element::f32 || tensor.element == Element::f16) && !is_rounded) {
      found.push_back(name);
    } else {
      waiting.insert(waiting.end(), node.inputs.rbegin(), node.inputs.rend());
    }
  }
  return found;
}

Arrays Told::feed(std::span<const Array> values) const {
  Arrays arrays;
  for (std::size_t i = 0; i < inputs.size(); ++i) arrays[inputs[i]] = values[i];
  return arrays;
}

Told tell_decisions(const Graph& graph, const std::vector<Decision>& decisions, std::span<const Array> examples) {
  Editor editor(graph);
  Told told{.inputs = std::vector<std::string>(decisions.size())};
  for (NodeId id = 0; id < graph.main_size(); ++id) {
    Node node = graph.nodes[id];
    for (std::size_t i = 0; i < decisions.size(); ++i) {
      if (decisions[i].node != id) continue;
      told.inputs[i] = editor.input(examples[i].element);
      node.inputs[decisions[i].position] = told.inputs[i];
    }
    editor.add(std::move(node));
  }
  told.graph = editor.finish();
  return told;
}

}  // namespace qtune::quantize
