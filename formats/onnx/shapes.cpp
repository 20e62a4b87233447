#include "formats/onnx/shapes.h"

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/message.h"
#include "formats/onnx/inference.h"
#include "formats/onnx/probe.h"
#include "graph/passes/epilogue.h"
#include "graph/passes/product.h"

namespace qtune {
namespace {

using Names = std::vector<std::string>;

/// Returns ONNX Runtime's complaint, if it has one.
std::optional<std::string> try_probe(const InputShapes& shapes, const Names& names, Graph& graph) {
  try {
    probe(shapes, names, graph);
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    return one_line(error.what());
  }
}

/// The tensors without a shape that depend on no product, and are read by one or after one.
Names open_entries(const Graph& graph, const std::vector<ProductNode>& products) {
  std::vector<bool> is_costly(graph.nodes.size());
  for (const ProductNode& product : products) is_costly[product.node] = true;
  const auto comes_from_costly = [&](const std::string& name) {
    return graph[name].producer && is_costly[*graph[name].producer];
  };
  const auto is_open_entry = [&](const std::string& name) {
    return !comes_from_costly(name) && !graph[name].shape && graph[name].element != Element::unknown;
  };
  Names names;
  for (NodeId id = 0; id < graph.nodes.size() && !graph.nodes[id].is_in_subgraph(); ++id) {
    const Names& inputs = graph.nodes[id].inputs;
    if (std::ranges::any_of(inputs, comes_from_costly)) is_costly[id] = true;
    if (is_costly[id]) std::ranges::copy_if(inputs, std::back_inserter(names), is_open_entry);
  }
  return names;
}

/// In a transformer, inference fails only at the masks and positions. Those cost nothing to run, and from their shapes
/// it can go on through all the layers.
void restart_inference(const InputShapes& shapes, const Names& entries, Graph& graph) {
  if (entries.empty() || try_probe(shapes, entries, graph)) return;
  InputShapes known = shapes;
  for (const std::string& name : entries) known[name] = *graph[name].shape;
  graph = infer_types(std::move(graph), known);
}

/// To learn a tensor's type, the probe would have to keep all of it.
void take_types_from_zero_points(const std::vector<ProductNode>& products, Graph& graph) {
  for (const ProductNode& product : products) {
    for (const TracedOperand* operand : {&product.a, &product.w}) {
      if (!operand->data.empty()) graph.tensors[operand->data].element = element_of(graph, *operand);
    }
  }
}

/// `declared` is the graph with no input bound, in which an extent is known only if it holds at every size.
void mark_varying_axes(const Graph& declared, Graph& graph) {
  for (auto& [name, tensor] : graph.tensors) {
    if (!tensor.shape) continue;
    tensor.axes = declared[name].axes;
    if (tensor.constant || tensor.axes.size() != tensor.shape->size()) {
      tensor.axes.assign(tensor.shape->size(), tensor.constant ? Variance::fixed : Variance::unknown);
    }
  }
}

/// Fills in what inference left open. Returns ONNX Runtime's complaint, if it could not find them all.
std::optional<std::string> complete_shapes(const InputShapes& shapes, Graph& graph) {
  const std::vector<ProductNode> products = find_products(graph);
  Names operands;
  Names all;
  for (const ProductNode& product : products) {
    if (product.obstacle) continue;
    std::ranges::move(tensors_of(product), std::back_inserter(operands));
    std::ranges::move(epilogue_parameters(graph, product.output), std::back_inserter(all));
  }
  const bool has_parameters = !all.empty();
  all.insert(all.end(), operands.begin(), operands.end());
  if (!graph.knows(all)) restart_inference(shapes, open_entries(graph, products), graph);
  take_types_from_zero_points(products, graph);

  auto complaint = try_probe(shapes, all, graph);
  // What only an epilogue needs must not cost the products their shapes.
  if (complaint && has_parameters) complaint = try_probe(shapes, operands, graph).value_or(*complaint);
  return complaint;
}

}  // namespace

Matches match_at(const Graph& graph, const InputShapes& shapes) {
  Graph sized = infer_types(graph, shapes);
  const std::optional<std::string> complaint = complete_shapes(shapes, sized);
  mark_varying_axes(graph, sized);
  const std::string why_unknown = "ONNX Runtime cannot run the model: " + complaint.value_or("");
  Matches matches = match_products(sized, why_unknown);
  if (complaint) matches.notice = "some shapes are unknown, as " + why_unknown;
  return matches;
}

}  // namespace qtune
