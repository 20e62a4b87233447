#include "graph/passes/questions.h"

#include <unordered_map>
#include <utility>

#include "graph/passes/prune.h"

namespace qtune {

Graph answering(Graph graph, const std::vector<Question>& questions) {
  // Each answer follows its tensor at once, so a large tensor of which only the shape is asked can be freed early.
  std::vector<std::string> answers;
  std::vector<Node> leading;  // for inputs and constants
  std::unordered_map<NodeId, std::vector<Node>> following;
  for (const auto& [tensor, shape_only] : questions) {
    answers.push_back(graph.reserve_name("qtune answer " + std::to_string(answers.size())));
    const std::optional<NodeId> producer = graph[tensor].producer;
    std::vector<Node>& place = producer ? following[*producer] : leading;
    place.push_back({.op = shape_only ? "Shape" : "Identity", .inputs = {tensor}, .outputs = {answers.back()}});
  }
  std::vector<Node> nodes = graph.take_nodes();
  for (Node& answer : leading) graph.add(std::move(answer));
  for (NodeId id = 0; id < nodes.size(); ++id) {
    graph.add(std::move(nodes[id]));
    if (!following.contains(id)) continue;
    for (Node& answer : following[id]) graph.add(std::move(answer));
  }
  nodes.clear();
  graph.set_outputs(answers);
  graph.scope().annotations.clear();  // their shapes may be those of the export
  graph = pruned(std::move(graph));
  std::erase_if(graph.scope().inputs, [&](const Declaration& input) {
    return graph[input.name].consumers.empty() && !graph[input.name].is_needed;
  });
  return graph;
}

}  // namespace qtune
