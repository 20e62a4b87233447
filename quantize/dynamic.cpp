#include "graph/passes/prune.h"
#include "quantize/writer.h"

namespace qtune::quantize {
namespace {

struct Activation {
  std::vector<std::string> quantized;  // the integers, their scale and their zero point
  std::string row_scales;              // may be empty
};

Activation add_activation(Editor& editor, std::string tensor, bool by_row, bool axes_are_inputs) {
  Activation activation{{editor.fresh_name(tensor + "/quantized"), editor.fresh_name(), editor.fresh_name()}};
  if (by_row) {
    Node largest{"ReduceMax", {editor.add({"Abs", {tensor}})}};
    if (axes_are_inputs) {
      largest.inputs.push_back(editor.integers({-1}));
    } else {
      largest.attributes["axes"] = Extents{-1};
    }
    // Of an empty tensor, ONNX Runtime 1.24 does not reduce a negative axis. The Slice then does.
    const std::string column =
        editor.add({"Slice", {editor.add(largest), editor.integers({0}), editor.integers({1}), editor.integers({-1})}});
    activation.row_scales = editor.add({"Max", {column, editor.constant(array_of({}, {&kLeastScale, 1}))}});
    tensor = editor.add({"Div", {tensor, activation.row_scales}});
  }
  editor.add({.op = "DynamicQuantizeLinear", .inputs = {tensor}, .outputs = activation.quantized});
  return activation;
}

/// The form that ONNX Runtime fuses.
void add_matmul(Editor& editor, const Node& node, const Activation& a, WeightStore& weights) {
  const auto [integers, scales] = weights.matrix(editor, node.input(1), node.attribute("transB", 0) != 0);
  const std::string scale = editor.add({"Mul", {a.quantized[1], editor.constant(scales)}});
  const std::string sums = editor.add({.op = "MatMulInteger",
                                       .inputs = {a.quantized[0], integers, a.quantized[2]},
                                       .name = node.label(),
                                       .identity = node.identity});
  Node last{"Mul", {editor.cast(sums, Element::f32), scale}};
  if (!a.row_scales.empty()) last = {"Mul", {editor.add(last), a.row_scales}};
  if (!node.input(2).empty()) last = {"Add", {editor.add(last), node.input(2)}};
  last.outputs = {node.output()};
  editor.add(last);
}

}  // namespace

Graph write_dynamic(const Graph& graph, const Sites& sites, bool by_row, WeightStore& weights) {
  constexpr int kFirstOpsetWithAxesAsInputs = 18;
  Editor editor(graph);
  std::map<std::pair<std::string, bool>, Activation> activations;
  for (NodeId id = 0; id < graph.main_size(); ++id) {
    const Node& node = graph.nodes[id];
    Node draft = graph.nodes[id];
    if (!sites.contains(id)) {
      editor.add(draft);
      continue;
    }
    const std::string input =
        node.attribute("transA", 0) != 0 ? editor.add({"Transpose", {node.input(0)}}) : node.input(0);
    Activation& a = activations[{input, is_float_convolution(node)}];
    if (a.quantized.empty()) {
      a = add_activation(editor, input, by_row && !is_float_convolution(node),
                         graph.opsets.at("") >= kFirstOpsetWithAxesAsInputs);
    }
    if (is_float_convolution(node)) {
      // ConvInteger has no transposed form, and most runtimes lack it for s8 weights.
      draft.inputs[0] = editor.add({"DequantizeLinear", a.quantized});
      draft.inputs[1] = weights.dequantized(editor, node).tensor;
      editor.add(draft);
    } else {
      add_matmul(editor, node, a, weights);
    }
  }
  return pruned(editor.finish());
}

}  // namespace qtune::quantize
