#include "graph/whole/statics.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <unordered_set>
#include <utility>

#include "graph/passes/product.h"
#include "graph/passes/prune.h"
#include "graph/whole/nodes/site.h"

namespace qtune::whole {
namespace {

using Names = std::unordered_set<std::string>;

bool asks_for_shape(const Node& node) { return node.op == "Shape" || node.op == "Size"; }

/// Whether the shapes of the node's results may differ from one run to the next. `fixed` has the tensors that cannot.
bool has_varying_shape(const Node& node, const Names& fixed) {
  static const std::set<std::string> kShapedByParameters{"Expand", "Pad",     "Reshape", "Resize",    "Slice",
                                                         "Split",  "Squeeze", "Tile",    "Unsqueeze", "Upsample"};
  const auto is_fixed = [&](const std::string& name) { return name.empty() || fixed.contains(name); };
  if (node.inputs.empty() || asks_for_shape(node)) return false;
  if (node.op == "OneHot") return !is_fixed(node.input(1));
  if (node.op == "Pad") return !is_fixed(node.input(1)) || !is_fixed(node.input(3));  // input 2 is the filler
  if (kShapedByParameters.contains(node.op) || node.op.starts_with("Reduce")) {
    return !std::ranges::all_of(std::span(node.inputs).subspan(1), is_fixed);
  }
  return lowering_of(node.op) == nullptr && !kind_of(node) && !std::ranges::all_of(node.inputs, is_fixed);
}

/// Whether ONNX's rules gave the shapes of the node's results. A run leaves no variance for an axis that they did not.
bool has_inferred_shapes(const Graph& graph, const Node& node) {
  return node.domain.empty() && std::ranges::all_of(node.outputs, [&](const std::string& name) {
           const Tensor& result = graph[name];
           return result.is_fixed() && !result.axes.empty();
         });
}

Array answer_of(const Node& node, const Extents& shape) {
  const std::int64_t rank = std::ssize(shape);
  const auto end = [&](const char* name, std::int64_t usual) {
    const double given = node.attribute(name, static_cast<double>(usual));
    return static_cast<std::int64_t>(
        std::clamp(given < 0 ? given + static_cast<double>(rank) : given, 0.0, static_cast<double>(rank)));
  };
  const Extents values = node.op == "Size" ? Extents{elements_of(shape)}
                                           : Extents(shape.begin() + end("start", 0),
                                                     shape.begin() + std::max(end("start", 0), end("end", rank)));
  return {Element::s64,
          node.op == "Size" ? Extents() : Extents{std::ssize(values)},
          {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(std::int64_t)}};
}

bool dequantizes_weights(const Graph& graph, const Node& node) {
  const Element element = graph[node.input(0)].element;
  return node.op == "DequantizeLinear" && (element == Element::s8 || element == Element::u8 || element == Element::s32);
}

/// Whether a product can see through the node, to the integers that its input was dequantized from.
bool passes_weights_on(const Graph& graph, const Node& node) {
  const Element element = graph[node.output()].element;
  if (node.op == "Cast") return element == Element::f32 || element == Element::f16;
  return only_reshapes(node) || node.op == "Transpose";
}

/// The branch that an If takes, if its condition is stored.
std::optional<ScopeId> branch_taken(const Graph& graph, const Node& node) {
  if (node.op != "If" || node.is_in_subgraph() || !graph.has_array(node.input(0))) return std::nullopt;
  const bool holds = graph.array(node.input(0)).bytes != std::string(1, '\0');
  const auto entry = node.attributes.find(holds ? "then_branch" : "else_branch");
  const auto* const branch = entry == node.attributes.end() ? nullptr : std::get_if<ScopeId>(&entry->second);
  if (branch == nullptr || graph.scope(*branch).outputs.size() != node.outputs.size()) return std::nullopt;
  return *branch;
}

}  // namespace

Names of_varying_shape(const Graph& graph) {
  Names fixed;
  for (const auto& [name, tensor] : graph.tensors) {
    if (tensor.constant) fixed.insert(name);
  }
  Names varying;
  for (const Node& node : std::span(graph.nodes).first(graph.main_size())) {
    const auto count_in = [&](const Names& names) {
      return std::ranges::count_if(node.inputs, [&](const std::string& name) { return names.contains(name); });
    };
    const bool has_subgraph = node.op == "If" || node.op == "Loop" || node.op == "Scan";
    if (count_in(varying) > 0 || has_subgraph ||
        (has_varying_shape(node, fixed) && !has_inferred_shapes(graph, node))) {
      varying.insert(node.outputs.begin(), node.outputs.end());
    } else if (asks_for_shape(node) ||
               (!node.op.starts_with("Random") &&
                count_in(fixed) + std::ranges::count(node.inputs, "") == std::ssize(node.inputs))) {
      fixed.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  varying.erase("");
  return varying;
}

bool has_decided_branch(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) { return branch_taken(graph, node).has_value(); });
}

Graph with_branches_taken(Graph graph) {
  std::map<ScopeId, std::vector<Node>> by_scope;
  for (Node& node : graph.take_nodes()) by_scope[node.scope].push_back(std::move(node));
  for (Node& node : std::exchange(by_scope[ScopeId::main], {})) {
    const std::optional<ScopeId> branch = branch_taken(graph, node);
    if (!branch) {
      graph.add(std::move(node));
      continue;
    }
    const Scope scope = std::exchange(graph.scope(*branch), {});
    std::ranges::copy(scope.constants, std::back_inserter(graph.scope().constants));
    for (Node& inner : std::exchange(by_scope[*branch], {})) {
      inner.scope = ScopeId::main;
      graph.add(std::move(inner));
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      graph.tensors[scope.outputs[i].name].is_needed = false;
      graph.add({.op = "Identity", .inputs = {scope.outputs[i].name}, .outputs = {node.outputs[i]}});
    }
  }
  for (auto& [scope, nodes] : by_scope) {
    for (Node& node : nodes) graph.add(std::move(node));
  }
  return pruned(std::move(graph));
}

Graph with_shapes_stored(Graph graph) {
  const Names varying = of_varying_shape(graph);
  std::vector<NamedArray> answers;
  for (const Node& node : std::span(graph.nodes).first(graph.main_size())) {
    const std::optional<Extents>& shape = graph[node.input(0)].shape;
    if (asks_for_shape(node) && shape && !varying.contains(node.input(0)))
      answers.push_back({node.output(), answer_of(node, *shape)});
  }
  return with_constants(std::move(graph), std::move(answers));
}

std::vector<std::string> constants_to_evaluate(const Graph& graph) {
  Names kept;  // results of the nodes that stay
  std::set<std::string> wanted;
  const auto want = [&](const std::string& name) {
    const bool can_be_held = graph[name].element == Element::unknown || bytes_of(graph[name].element) != 0;
    if (!name.empty() && graph[name].constant && !kept.contains(name) && !graph.has_array(name) && can_be_held)
      wanted.insert(name);
  };
  for (const Node& node : std::span(graph.nodes).first(graph.main_size())) {
    const auto is_kept = [&](const std::string& name) { return kept.contains(name); };
    const auto is_constant = [&](const std::string& name) { return graph[name].constant; };
    const bool stays = std::ranges::none_of(node.outputs, is_constant) || dequantizes_weights(graph, node) ||
                       (std::ranges::any_of(node.inputs, is_kept) && passes_weights_on(graph, node));
    if (!stays) continue;
    std::ranges::for_each(node.inputs, want);
    kept.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const Declaration& output : graph.scope().outputs) want(output.name);
  return {wanted.begin(), wanted.end()};
}

Graph with_constants(Graph graph, std::vector<NamedArray> constants) {
  std::vector<Node> nodes = graph.take_nodes();
  for (auto& [name, array] : constants) {
    graph.tensors[name].axes.clear();
    graph.store(name, share(std::move(array)));
  }
  for (Node& node : nodes) {
    // A node stays for its other results, if any are needed.
    for (std::string& output : node.outputs) {
      if (graph[output].stored) output = graph.reserve_name(output);
    }
    graph.add(std::move(node));
  }
  return pruned(std::move(graph));
}

}  // namespace qtune::whole
