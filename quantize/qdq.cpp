#include "quantize/placement.h"
#include "quantize/writer.h"

namespace qtune::quantize {
namespace {

std::string add_pair(Editor& editor, const std::string& tensor, const Grid& grid) {
  const std::string scale = editor.constant(array_of({}, {&grid.scale, 1}));
  const std::string zero =
      editor.constant({grid.is_signed ? Element::s8 : Element::u8, {}, {static_cast<char>(grid.zero)}});
  const std::string integers = editor.add(
      {.op = "QuantizeLinear", .inputs = {tensor, scale, zero}, .outputs = {editor.fresh_name(tensor + "/quantized")}});
  return editor.add({.op = "DequantizeLinear",
                     .inputs = {integers, scale, zero},
                     .outputs = {editor.fresh_name(tensor + "/dequantized")}});
}

/// A product's own bias, or the constant that is added to its result.
std::vector<double> bias_of(const Graph& graph, const Node& node) {
  const std::optional<NodeId> next = graph.sole_consumer(node.output);
  if (!node.input(2).empty() || !next || graph.nodes[*next].op != "Add") return graph[node.input(2)].values;
  const Node& add = graph.nodes[*next];
  return graph[add.input(add.input(0) == node.output ? 1 : 0)].values;
}

/// ONNX Runtime turns a bias into int32, in units of the two scales' product. These are the weights' least scales with
/// which it takes no more than half of that range.
std::vector<float> scales_for_bias(const Graph& graph, const Node& node, const Grid& activation) {
  if (node.op == "ConvTranspose" || !has_channel_weights(graph, node)) return {};
  std::vector<double> bias = bias_of(graph, node);
  const auto channels = static_cast<std::size_t>(WeightAxes(node.op, node, *graph[node.input(1)].shape).outputs());
  if (bias.size() == 1) bias.resize(channels, bias.front());
  if (bias.size() != channels) return {};
  std::vector<float> scales;
  scales.reserve(channels);
  for (const double value : bias) {
    const auto scale = static_cast<float>(std::abs(value) / activation.scale * 0x1p-30);
    scales.push_back(std::isfinite(scale) ? scale : 0);
  }
  return scales;
}

}  // namespace

Skeleton write_static(const Model& model, const Graph& graph, const Sites& sites, const Ranges& ranges,
                      WeightStore& weights) {
  const Placement placement = place(graph, sites);
  Editor editor(model.skeleton);
  std::map<std::tuple<std::string, float, int>, std::string> pairs;
  for (NodeId id = 0; id < editor.node_count(); ++id) {
    Draft draft = editor.draft_of(id);
    for (auto edge = placement.lower_bound({id, 0}); edge != placement.end() && edge->first.first == id; ++edge) {
      std::string& input = draft.inputs[edge->first.second];
      const Grid& grid = ranges.at(edge->second).grid;
      std::string& pair = pairs[{input, grid.scale, grid.zero}];
      if (pair.empty()) pair = add_pair(editor, input, grid);
      input = pair;
    }
    if (const Node& node = graph.nodes[id]; sites.contains(id) && has_weights(graph, node))
      draft.inputs[1] = weights.dequantized(editor, node, scales_for_bias(graph, node, ranges.at(node.input(0)).grid));
    editor.add(draft);
  }
  editor.prune();
  return editor.result();
}

}  // namespace qtune::quantize
