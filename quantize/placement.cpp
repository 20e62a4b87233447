#include "quantize/placement.h"

#include <algorithm>

namespace qtune::quantize {
namespace {

constexpr int kMostMoves = 6;

/// Attention's operands are quantized before their heads are split off: the projection then writes 8 bits, and the
/// batched matmul reads them in place.
NodeInput before_moves(const Graph& graph, NodeId id, std::size_t position) {
  for (int moves = 0; moves < kMostMoves; ++moves) {
    const std::string& tensor = graph.nodes[id].input(position);
    const Node* const mover = graph.producer(tensor);
    if (mover == nullptr || !graph.sole_consumer(tensor) || (!only_reshapes(*mover) && mover->op != "Transpose")) break;
    id = *graph[tensor].producer;
    position = 0;
  }
  return {id, position};
}

/// A convolution's residual is read in 8 bits if it has them anyway, or comes straight from another convolution.
void place_residuals(const Survey& survey, const Sites& sites, QuantizedInputs& placement) {
  const Graph& graph = survey.graph;
  std::set<std::string> quantized;
  for (const auto& [input, tensor] : placement) quantized.insert(graph.nodes[input.first].input(input.second));
  const auto ends_convolution = [&](const std::string& tensor) {
    const std::optional<NodeId> id = graph[tensor].producer;
    return id && sites.contains(*id) && is_float_convolution(graph.nodes[*id]) && graph.sole_consumer(tensor);
  };
  for (const NodeId id : sites) {
    const std::optional<NodeInput>& sum = survey.fusions.at(id).residual;
    if (!sum || !is_float_convolution(graph.nodes[id])) continue;
    const std::string& residual = graph.nodes[sum->first].input(sum->second);
    if (ends_convolution(residual) || quantized.contains(residual)) placement[*sum] = residual;
  }
}

/// A maximum is the same before rounding and after, so a pool that only feeds 8 bits can take them too.
void place_pools(const Graph& graph, QuantizedInputs& placement) {
  std::map<std::string, std::size_t> uses;
  for (const auto& [input, tensor] : placement)
    ++uses[graph.nodes[input.first].input(input.second) == tensor ? tensor : ""];
  for (const auto& [tensor, count] : uses) {
    const Node* const pool = graph.producer(tensor);
    if (pool == nullptr || pool->op != "MaxPool" || graph[tensor].is_needed || graph[tensor].consumers.size() != count)
      continue;
    if (graph.sole_consumer(pool->input(0))) placement[{*graph[tensor].producer, 0}] = tensor;
  }
}

/// For each node, whether some product depends on it.
std::vector<bool> leads_to_product(const Graph& graph) {
  std::vector<bool> leads(graph.nodes.size());
  for (NodeId id = graph.nodes.size(); id-- > 0;) {
    const Node& node = graph.nodes[id];
    if (!leads[id] && !is_float_product(node)) continue;
    leads[id] = true;
    for (const std::string& input : node.inputs) {
      if (const std::optional<NodeId> producer = graph[input].producer) leads[*producer] = true;
    }
  }
  return leads;
}

/// ONNX Runtime runs a convolution in 8 bits only if all of its result is quantized. So a result is, even for readers
/// such as a Sigmoid or a mean, unless it belongs to the model's head, to a residual sum or to a product in float.
void place_results(const Survey& survey, const Sites& sites, QuantizedInputs& placement) {
  const Graph& graph = survey.graph;
  const std::vector<bool> leads = leads_to_product(graph);
  for (const NodeId id : sites) {
    const Fusion& fusion = survey.fusions.at(id);
    if (graph.nodes[id].op != "Conv" || fusion.residual || fusion.bias.first != id) continue;
    const std::string& result = fusion.result;
    const std::optional<NodeId> next = graph.sole_consumer(result);
    const bool is_summed = next && (graph.nodes[*next].op == "Add" || graph.nodes[*next].op == "Sum");
    if (is_summed && result == graph.nodes[id].output()) continue;
    const std::vector<NodeId>& readers = graph[result].consumers;
    const auto wants_floats = [&](NodeId reader) {
      const Node& node = graph.nodes[reader];
      const bool is_float_pool = node.op == "MaxPool" && readers.size() == 1 && !placement.contains({reader, 0});
      return node.is_in_subgraph() || is_float_pool || (is_float_product(node) && !sites.contains(reader));
    };
    const bool is_in_head = std::ranges::none_of(readers, [&](NodeId reader) { return leads[reader]; });
    if (graph[result].is_needed || is_in_head || std::ranges::any_of(readers, wants_floats)) continue;
    for (const NodeId reader : readers) {
      const std::vector<std::string>& inputs = graph.nodes[reader].inputs;
      for (std::size_t position = 0; position < inputs.size(); ++position) {
        if (inputs[position] == result) placement.try_emplace({reader, position}, result);
      }
    }
  }
}

}  // namespace

QuantizedInputs place(const Survey& survey, const Sites& sites) {
  const Graph& graph = survey.graph;
  QuantizedInputs placement;
  for (const NodeId id : sites) {
    const Node& node = graph.nodes[id];
    if (has_weights(graph, node)) {
      placement[{id, 0}] = node.input(0);
      continue;
    }
    for (const std::size_t position : {0, 1}) {
      placement[is_float_convolution(node) ? std::pair(id, position) : before_moves(graph, id, position)] =
          node.input(position);
    }
  }
  place_residuals(survey, sites, placement);
  place_pools(graph, placement);
  place_results(survey, sites, placement);
  return placement;
}

bool is_stranded(const Survey& survey, const Sites& sites, NodeId site) {
  const Graph& graph = survey.graph;
  const auto fusion = survey.fusions.find(site);
  if (graph.nodes[site].op != "Conv" || fusion == survey.fusions.end()) return false;
  return std::ranges::any_of(graph[fusion->second.result].consumers, [&](NodeId reader) {
    return is_float_product(graph.nodes[reader]) && !sites.contains(reader);
  });
}

}  // namespace qtune::quantize
