#include "graph/passes/prune.h"

#include <unordered_set>
#include <utility>

namespace qtune {
namespace {

struct Live {
  std::vector<bool> nodes;
  std::unordered_set<std::string> tensors;
};

/// Searches back from the outputs. A node that has a subgraph needs that subgraph's outputs as it does its own inputs.
Live find_live(const Graph& graph) {
  Live live{std::vector<bool>(graph.nodes.size())};
  std::vector<NodeId> waiting;
  const auto need = [&](const std::string& name) {
    const std::optional<NodeId> producer = graph[name].producer;
    if (!live.tensors.insert(name).second || !producer || live.nodes[*producer]) return;
    live.nodes[*producer] = true;
    waiting.push_back(*producer);
  };
  const auto need_scope = [&](const Scope& scope) {
    for (const Declaration& input : scope.inputs) need(input.name);
    for (const Declaration& output : scope.outputs) need(output.name);
  };
  need_scope(graph.scope());
  while (!waiting.empty()) {
    const Node& node = graph.nodes[waiting.back()];
    waiting.pop_back();
    for (const std::string& input : node.inputs) need(input);
    for (const auto& [key, value] : node.attributes) {
      if (const auto* const subgraph = std::get_if<ScopeId>(&value)) need_scope(graph.scope(*subgraph));
    }
  }
  return live;
}

}  // namespace

Graph pruned(Graph graph) {
  const Live live = find_live(graph);
  const auto is_dead = [&](const std::string& name) { return !live.tensors.contains(name); };
  std::vector<Node> nodes = graph.take_nodes();
  std::erase_if(graph.tensors, [&](const auto& entry) { return is_dead(entry.first); });
  for (Scope& scope : graph.scopes) {
    std::erase_if(scope.constants, is_dead);
    std::erase_if(scope.annotations, [&](const Declaration& annotation) { return is_dead(annotation.name); });
  }
  for (NodeId id = 0; id < nodes.size(); ++id) {
    if (live.nodes[id]) graph.add(std::move(nodes[id]));
  }
  return graph;
}

}  // namespace qtune
