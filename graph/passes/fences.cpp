#include "graph/passes/fences.h"

#include <algorithm>
#include <unordered_map>

#include "formats/onnx/proto.h"
#include "base/format.h"

namespace qtune::importer {
namespace {

/// ONNX Runtime moves a Dequantize past these, or drops them before a Quantize.
const std::set<std::string> kTransparent{"Cast",   "Clip",     "DepthToSpace", "Dropout", "Expand",    "Flatten",
                                         "Gather", "Identity", "MaxPool",      "Relu",    "Reshape",   "Shape",
                                         "Slice",  "Split",    "Squeeze",      "Tile",    "Transpose", "Unsqueeze"};

/// Fused wrongly in some cases, even where each tensor has one scale.
const std::set<std::string> kMisfused{"AveragePool", "Conv",   "ConvTranspose", "Gemm",
                                      "MatMul",      "Resize", "Softmax",       "Where"};

/// The one scale and the one zero point of a Quantize or Dequantize, as bytes. None unless both are constants.
using Grid = std::optional<std::pair<std::string, std::string>>;

/// What is known in a graph. A subgraph starts with a copy of its owner's.
struct Scope {
  std::unordered_map<std::string, std::string> scalars;
  std::unordered_map<std::string, Grid> dequantized;
  std::unordered_set<std::string> clipped;  // ONNX Runtime 1.24 cannot open some fusions of a Clip and a Quantize
  std::unordered_set<std::string> fenced;
  int depth = 0;  // a subgraph may not define a name that its owner does

  Grid grid_of(const onnx::NodeProto& node) const {
    const std::string zero = node.input_size() > 2 ? node.input(2) : "";
    if (node.input_size() < 2 || !scalars.contains(node.input(1))) return std::nullopt;
    if (!zero.empty() && !scalars.contains(zero)) return std::nullopt;
    return std::pair(scalars.at(node.input(1)), zero.empty() ? "" : scalars.at(zero));
  }

  bool needs_fence(const onnx::NodeProto& node, int position) const {
    const std::string& op = node.op_type();
    const std::string& input = node.input(position);
    const auto origin = dequantized.find(input);
    if (op == "QuantizeLinear") {
      const Grid grid = grid_of(node);
      const bool rounds_again = origin != dequantized.end() && origin->second != grid;
      return position == 0 && (!grid || rounds_again || clipped.contains(input));
    }
    if (origin == dequantized.end() || !node.domain().empty() || kTransparent.contains(op)) return false;
    return !origin->second || kMisfused.contains(op);
  }

  void note(const onnx::NodeProto& node) {
    const std::string& op = node.op_type();
    if (node.input().empty() || node.output().empty()) return;
    if (op == "DequantizeLinear") dequantized[node.output(0)] = grid_of(node);
    if (op == "Clip" || (kTransparent.contains(op) && clipped.contains(node.input(0)))) clipped.insert(node.output(0));
    if (kTransparent.contains(op) && dequantized.contains(node.input(0)) && gives_floats(node)) {
      const Grid grid = dequantized.at(node.input(0));
      for (int i = 0; i < (op == "Split" ? node.output_size() : 1); ++i) dequantized[node.output(i)] = grid;
    }
  }

  static bool gives_floats(const onnx::NodeProto& node) {
    const auto is_to_float = [](const onnx::AttributeProto& attribute) {
      return attribute.name() == "to" && attribute.i() == onnx::TensorProto::FLOAT;
    };
    return node.op_type() == "Cast" ? std::ranges::any_of(node.attribute(), is_to_float) : node.op_type() != "Shape";
  }
};

void add_fences(onnx::GraphProto& graph, Scope scope) {
  ++scope.depth;
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    if (elements_of({tensor.dims().begin(), tensor.dims().end()}) == 1)
      scope.scalars[tensor.name()] = array_of(tensor).bytes;
  }
  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
  nodes.Swap(graph.mutable_node());
  for (onnx::NodeProto& node : nodes) {
    for (int position = 0; position < node.input_size(); ++position) {
      if (!scope.needs_fence(node, position)) continue;
      const std::string fenced = text::format("{}/qtune/fence {}", node.input(position), scope.depth);
      if (scope.fenced.insert(fenced).second) {
        onnx::NodeProto& fence = *graph.add_node();
        fence.set_op_type("Sum");
        fence.add_input(node.input(position));
        fence.add_output(fenced);
      }
      node.set_input(position, fenced);
    }
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) add_fences(*attribute.mutable_g(), scope);
    }
    scope.note(node);
    *graph.add_node() = std::move(node);
  }
}

}  // namespace

Skeleton with_fences(const Skeleton& skeleton) {
  Skeleton fenced = std::make_shared<onnx::ModelProto>(*skeleton);
  add_fences(*fenced->mutable_graph(), {});
  return fenced;
}

}  // namespace qtune::importer
