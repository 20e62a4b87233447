#include "graph/passes/exact_sums.h"

#include <algorithm>
#include <string>

namespace qtune {
namespace {

std::string to_unsigned(Editor& editor, const std::string& name) {
  std::string middle = editor.constant({Element::u8, {}, "\x80"});
  if (name.empty()) return middle;
  const std::string sum = editor.add({"Add", {editor.cast(name, Element::s32), editor.cast(middle, Element::s32)}});
  return editor.cast(sum, Element::u8);
}

Node projection_of(Node attention, const std::string& output) {
  attention.inputs.resize(9);
  Node projection{.op = "MatMulIntegerToFloat", .outputs = {output}, .domain = kMicrosoft};
  for (const int i : {0, 1, 3, 4, 6, 7, 2}) projection.inputs.push_back(attention.inputs[i]);
  return projection;
}

/// ONNX Runtime's ConvInteger takes one zero point for all filters. Each filter's is subtracted afterwards, times the
/// sum of the activations in its window.
void add_with_channel_zero_points(Editor& editor, const Node& node, Element w, std::size_t rank) {
  const auto convolve = [&](const std::string& weights) {
    return editor.add({node.op, {node.inputs[0], weights, node.inputs[2]}, node.attributes});
  };
  const std::string one = editor.cast(editor.integers({1}), w);
  const std::string windows = convolve(editor.add({"Expand", {one, editor.add({"Shape", {node.inputs[1]}})}}));
  Extents by_filter(rank - 1, 1);
  by_filter.front() = -1;
  const std::string zeros =
      editor.add({"Reshape", {editor.cast(node.inputs[3], Element::s32), editor.integers(by_filter)}});
  const std::string excess = editor.add({"Mul", {windows, zeros}});
  editor.add({.op = "Sub", .inputs = {convolve(node.inputs[1]), excess}, .outputs = node.outputs});
}

}  // namespace

bool avoid_saturation(Editor& editor, Node& node, Element a, Element w) {
  const std::optional<WeightInputs> at = saturating_weights(node);
  const bool is_unsigned = a == Element::u8 || node.op == "DynamicQuantizeMatMul";
  if (!at || !is_unsigned || w != Element::s8) return false;
  node.inputs.resize(std::max(node.inputs.size(), at->zero + 1));
  for (const std::size_t i : {at->integers, at->zero}) node.inputs[i] = to_unsigned(editor, node.inputs[i]);
  return true;
}

void add_exactly(Editor& editor, Node node, Match& match) {
  expose_quantization(editor, match);
  if (node.op == "QAttention") {
    editor.add(node);
    match.output = editor.fresh_name();
    node = projection_of(node, match.output);
  }
  const auto element = [](Type type) { return type == Type::u8 ? Element::u8 : Element::s8; };
  const Element given = element(match.workload.w);
  const Element w = avoid_saturation(editor, node, element(match.workload.a), given) ? Element::u8 : given;
  if (node.op == "ConvInteger" && match.workload.w_zero == ZeroPoint::channel) {
    add_with_channel_zero_points(editor, node, w, match.output_shape.size());
  } else {
    editor.add(node);
  }
}

Graph with_exact_sums(const Graph& graph, std::vector<Match>& matches) {
  Editor editor(graph);
  auto match = matches.begin();
  for (NodeId id = 0; id < graph.main_size(); ++id) {
    const Node& node = graph.nodes[id];
    if (match != matches.end() && match->nodes.front() == id) {
      add_exactly(editor, node, *match++);
    } else {
      editor.add(node);
    }
  }
  return editor.finish();
}

void expose_quantization(Editor& editor, Match& match) {
  if (!match.quantizes_a) return;
  match.a_scale = editor.fresh_name();
  match.a_zero = editor.fresh_name();
  match.a.tensor = editor.add({.op = "DynamicQuantizeLinear",
                               .inputs = {match.a.tensor},
                               .outputs = {editor.fresh_name(), match.a_scale, match.a_zero}});
  match.a.read = match.a.tensor;
  match.quantizes_a = false;
}

}  // namespace qtune
