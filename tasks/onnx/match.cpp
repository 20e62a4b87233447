#include "tasks/onnx/match.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "tasks/onnx/dense.h"
#include "tasks/onnx/epilogue.h"
#include "tasks/onnx/inference.h"
#include "tasks/onnx/message.h"
#include "tasks/onnx/probe.h"

namespace qtune::importer {
namespace {

/// Finds the shapes that inference left open. Returns ONNX Runtime's complaint, if it has one.
std::optional<std::string> complete_shapes(const Model& model, const InputShapes& shapes, Graph& graph) {
  std::vector<std::string> tensors;
  for (const Product& product : find_products(graph)) {
    if (product.obstacle) continue;
    std::ranges::move(tensors_of(product), std::back_inserter(tensors));
    std::ranges::move(epilogue_parameters(graph, product.node), std::back_inserter(tensors));
  }
  try {
    probe(model, shapes, tensors, graph);
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    return one_line(error.what());
  }
}

bool has_shapes(const Graph& graph, const Product& product) {
  return std::ranges::all_of(tensors_of(product), [&](const std::string& name) {
    return name.empty() || (graph[name].shape && graph[name].element != Element::unknown);
  });
}

void require_within_limits(const Graph& graph, const Match& match) {
  try {
    validate(match.workload);
  } catch (const std::invalid_argument& error) {
    refuse("node '{}': {}", graph.nodes[match.nodes.front()].name, error.what());
  }
}

}  // namespace

Matches match_model(const Model& model, const InputShapes& shapes) {
  Graph graph = infer_graph(model, shapes);
  const auto complaint = complete_shapes(model, shapes, graph);
  Obstacle no_shapes{Cause::shapes, "its shapes are unknown, as ONNX Runtime cannot run the model: "};
  Matches matches;
  if (complaint) {
    no_shapes.reason += *complaint;
    matches.notice = "some shapes are unknown, as ONNX Runtime cannot run the model: " + *complaint;
  }

  // The products are found anew: a type that the probe found may be an obstacle.
  for (const Product& product : find_products(graph)) {
    if (product.obstacle || !has_shapes(graph, product)) {
      matches.rejected.push_back({product.node, product.obstacle.value_or(no_shapes)});
      continue;
    }
    auto result = match_dense(graph, product);
    if (Match* match = std::get_if<Match>(&result)) {
      require_within_limits(graph, *match);
      matches.found.push_back(std::move(*match));
    } else {
      matches.rejected.push_back({product.node, std::get<Obstacle>(std::move(result))});
    }
  }
  return matches;
}

}  // namespace qtune::importer
