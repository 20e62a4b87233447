#include "quantize/prepare.h"

#include <algorithm>
#include <cmath>

#include "quantize/clamps.h"
#include "quantize/samples.h"
#include "quantize/sites.h"
#include "graph/editor.h"
#include "formats/onnx/inference.h"
#include "base/message.h"
#include "graph/passes/product.h"

namespace qtune::quantize {
namespace {

/// Wherever they are: inline, in an external file, or at the end of some nodes.
void load_weights(Model& model, const Graph& graph) {
  Editor editor(model.skeleton);
  std::map<std::string, std::string> loaded;
  for (NodeId id = 0; id < editor.node_count(); ++id) {
    Draft node = editor.draft_of(id);
    const std::string name = graph.nodes[id].input(1);
    if (is_product(graph.nodes[id]) && graph[name].constant && !loaded.contains(name)) {
      loaded[name] = name;
      if (!model.weights.contains(name)) {
        std::vector<Array> values = open(model, model.skeleton, {name}, 1).run(Arrays());
        loaded[name] = editor.weight(model, name, std::move(values.front()));
      }
      if (!is_finite(model.weights.at(loaded[name]))) {
        refuse("the weights '{}' of '{}' are infinite or NaN; export it again", name, model.path.string());
      }
    }
    if (is_product(graph.nodes[id]) && loaded.contains(name)) node.inputs[1] = loaded[name];
    editor.add(node);
  }
  editor.prune();
  adopt(model, editor.result());
}

const Node* normalization_after(const Graph& graph, const Node& conv) {
  const std::optional<NodeId> id = graph.sole_consumer(conv.output);
  if (!id || !is_convolution(conv) || !has_weights(graph, conv) || graph[conv.input(1)].element != Element::f32)
    return nullptr;
  const Node& next = graph.nodes[*id];
  const std::size_t channels = WeightAxes(conv.op, conv, *graph[conv.input(1)].shape).outputs();
  const auto is_vector = [&](const std::string& name) { return graph[name].values.size() == channels; };
  const bool folds = next.op == "BatchNormalization" && next.attribute("training_mode", 0) == 0 &&
                     next.inputs.size() == 5 && std::all_of(next.inputs.begin() + 1, next.inputs.end(), is_vector);
  return folds && (conv.input(2).empty() || is_vector(conv.input(2))) ? &next : nullptr;
}

void fold_normalizations(Model& model, const Graph& graph) {
  Editor editor(model.skeleton);
  std::set<const Node*> folded;
  for (NodeId id = 0; id < editor.node_count(); ++id) {
    const Node& node = graph.nodes[id];
    Draft draft = editor.draft_of(id);
    if (const Node* const norm = normalization_after(graph, node)) {
      const auto of = [&](std::size_t input, std::size_t channel) { return graph[norm->input(input)].values[channel]; };
      Array weights = model.weights.at(node.input(1));
      const WeightAxes axes(node.op, node, weights.shape);
      std::vector<float> factors;
      std::vector<float> bias;
      for (std::int64_t c = 0; c < axes.outputs(); ++c) {
        const double factor = of(1, c) / std::sqrt(of(4, c) + norm->attribute("epsilon", 1e-5));
        factors.push_back(static_cast<float>(factor));
        bias.push_back(static_cast<float>(
            ((node.input(2).empty() ? 0 : graph[node.input(2)].values[c]) - of(3, c)) * factor + of(2, c)));
      }
      axes.each([&](std::int64_t at, std::int64_t, std::int64_t out) { floats(weights)[at] *= factors[out]; });
      if (!is_finite(weights))
        refuse("the node '{}' of '{}' gives NaN; export it again", norm->name, model.path.string());
      draft.inputs = {node.input(0), editor.weight(model, node.input(1), std::move(weights)),
                      editor.constant(array_of({axes.outputs()}, bias))};
      draft.outputs = {norm->output};
      draft.name = node.name;
      folded.insert(norm);
    }
    if (!folded.contains(&node)) editor.add(draft);
  }
  editor.prune();
  adopt(model, editor.result());
}

}  // namespace

void require_float(const Model& model, const Graph& graph) {
  const std::vector<Product> products = find_products(graph);
  const auto quantizes =
      std::ranges::find_if(graph.nodes, [](const Node& node) { return node.op.ends_with("uantizeLinear"); });
  if (products.empty() && quantizes == graph.nodes.end()) return;
  refuse("'{}' is already quantized, as its node '{}' shows; give the float model, or check this one with tune compare",
         model.path.string(), (products.empty() ? *quantizes : graph.nodes[products.front().node]).name);
}

void prepare(Model& model) {
  require_scale_axes(model);
  load_weights(model, infer_graph(model, {}));
  fold_normalizations(model, infer_graph(model, {}));
  merge_clamps(model, infer_graph(model, {}));
}

}  // namespace qtune::quantize
