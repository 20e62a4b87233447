#include "graph/passes/fences.h"

#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace qtune {
namespace {

/// ONNX Runtime moves a Dequantize past these, or drops them before a Quantize.
const std::set<std::string> kTransparent{"Cast",   "Clip",     "DepthToSpace", "Dropout", "Expand",    "Flatten",
                                         "Gather", "Identity", "MaxPool",      "Relu",    "Reshape",   "Shape",
                                         "Slice",  "Split",    "Squeeze",      "Tile",    "Transpose", "Unsqueeze"};

/// Fused wrongly in some cases, even where each tensor has one scale.
const std::set<std::string> kMisfused{"AveragePool", "Conv",   "ConvTranspose", "Gemm",
                                      "MatMul",      "Resize", "Softmax",       "Where"};

/// The one scale and the one zero point of a Quantize or Dequantize, as bytes. None unless both are constants.
using GridBytes = std::optional<std::pair<std::string, std::string>>;

bool gives_floats(const Node& node) {
  return node.op == "Cast" ? static_cast<Element>(node.attribute("to", 0)) == Element::f32 : node.op != "Shape";
}

/// What is known of the tensors that the nodes so far have written.
class Origins {
 public:
  explicit Origins(const Graph& graph) : graph_(graph) {}

  bool needs_fence(const Node& node, std::size_t position) const {
    const std::string& input = node.input(position);
    const auto origin = dequantized_.find(input);
    if (node.op == "QuantizeLinear") {
      const GridBytes grid = grid_of(node);
      const bool rounds_again = origin != dequantized_.end() && origin->second != grid;
      return position == 0 && (!grid || rounds_again || clipped_.contains(input));
    }
    if (origin == dequantized_.end() || !node.domain.empty() || kTransparent.contains(node.op)) return false;
    return !origin->second || kMisfused.contains(node.op);
  }

  void note(const Node& node) {
    if (node.inputs.empty() || node.outputs.empty()) return;
    const bool is_transparent = kTransparent.contains(node.op);
    if (node.op == "DequantizeLinear") dequantized_[node.output()] = grid_of(node);
    if (node.op == "Clip" || (is_transparent && clipped_.contains(node.input(0)))) clipped_.insert(node.output());
    if (is_transparent && dequantized_.contains(node.input(0)) && gives_floats(node)) {
      const GridBytes grid = dequantized_.at(node.input(0));
      const std::size_t count = node.op == "Split" ? node.outputs.size() : 1;
      for (std::size_t i = 0; i < count; ++i) dequantized_[node.outputs[i]] = grid;
    }
  }

 private:
  bool is_scalar(const std::string& name) const { return graph_[name].stored && graph_[name].is_single(); }

  GridBytes grid_of(const Node& node) const {
    const std::string& scale = node.input(1);
    const std::string& zero = node.input(2);
    if (!is_scalar(scale) || (!zero.empty() && !is_scalar(zero))) return std::nullopt;
    return std::pair(graph_.array(scale).bytes, zero.empty() ? "" : graph_.array(zero).bytes);
  }

  const Graph& graph_;
  std::unordered_map<std::string, GridBytes> dequantized_;
  std::unordered_set<std::string> clipped_;  // ONNX Runtime 1.24 cannot open some fusions of a Clip and a Quantize
};

}  // namespace

Graph with_fences(Graph graph) {
  Origins origins(graph);
  std::map<std::pair<ScopeId, std::string>, std::string> fenced;  // the readers in one scope share a tensor's fence
  for (Node& node : graph.take_nodes()) {
    for (std::size_t position = 0; position < node.inputs.size(); ++position) {
      if (!origins.needs_fence(node, position)) continue;
      std::string& input = node.inputs[position];
      std::string& fence = fenced[{node.scope, input}];
      if (fence.empty()) {
        fence = graph.reserve_name(input + "/qtune/fence");
        graph.add({.op = "Sum", .inputs = {input}, .outputs = {fence}, .scope = node.scope});
      }
      input = fence;
    }
    origins.note(node);
    graph.add(std::move(node));
  }
  return graph;
}

}  // namespace qtune
