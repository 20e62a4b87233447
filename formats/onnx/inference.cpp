#include "formats/onnx/inference.h"

#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <unordered_set>

#include "base/format.h"
#include "formats/onnx/proto.h"

namespace qtune {
namespace {

bool is_fixed(const Declaration& input) {
  if (input.is_container) return true;
  return input.dimensions && std::ranges::all_of(*input.dimensions, [](const Dimension& dimension) {
           return dimension.extent.has_value();
         });
}

/// A declared shape often dates from the sizes at export. It is believed only where inference has no rule and the
/// model has no size to choose.
void forget_declared_shapes(onnx::GraphProto& graph, const std::vector<Declaration>& inputs) {
  std::unordered_set<std::string> believed;
  if (std::ranges::all_of(inputs, is_fixed)) {
    for (const auto& node : graph.node()) {
      if (!node.domain().empty()) believed.insert(node.output().begin(), node.output().end());
    }
  }
  for (auto* values : {graph.mutable_value_info(), graph.mutable_output()}) {
    for (onnx::ValueInfoProto& value : *values) {
      if (!value.type().has_tensor_type() || believed.contains(value.name())) continue;
      value.mutable_type()->mutable_tensor_type()->clear_shape();
    }
  }
}

/// Inference prefers a tensor's entry among the outputs, shapeless by now, to its declaration as an input or a
/// constant.
void drop_redeclarations(onnx::GraphProto& graph) {
  std::unordered_set<std::string> computed;
  for (const auto& node : graph.node()) computed.insert(node.output().begin(), node.output().end());
  for (auto* values : {graph.mutable_value_info(), graph.mutable_output()}) {
    discard_if(*values, [&](const onnx::ValueInfoProto& value) { return !computed.contains(value.name()); });
  }
}

void set_shape(onnx::ValueInfoProto& value, const Extents& extents) {
  onnx::TensorShapeProto& shape = *value.mutable_type()->mutable_tensor_type()->mutable_shape();
  shape.clear_dim();
  for (const std::int64_t extent : extents) shape.add_dim()->set_dim_value(extent);
}

/// Inference can follow an open dimension through the graph only by its name.
void name_open_dimensions(onnx::GraphProto& graph) {
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    if (!input.type().tensor_type().has_shape()) continue;
    int axis = 0;
    for (auto& dimension : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
      const bool is_unnamed = dimension.has_dim_value() ? dimension.dim_value() < 0 : dimension.dim_param().empty();
      if (is_unnamed) dimension.set_dim_param(text::format("axis {} of {}", axis, input.name()));
      ++axis;
    }
  }
}

/// Declares these shapes, and forgets the declared shapes that they may have made stale.
void bind_shapes(onnx::GraphProto& graph, const std::vector<Declaration>& inputs, const InputShapes& shapes) {
  drop_redeclarations(graph);
  forget_declared_shapes(graph, inputs);
  name_open_dimensions(graph);
  InputShapes undeclared = shapes;
  for (auto* values : {graph.mutable_input(), graph.mutable_value_info(), graph.mutable_output()}) {
    for (onnx::ValueInfoProto& value : *values) {
      if (undeclared.erase(value.name()) != 0) set_shape(value, shapes.at(value.name()));
    }
  }
  for (const auto& [name, shape] : undeclared) {
    onnx::ValueInfoProto& value = *graph.add_value_info();
    value.set_name(name);
    set_shape(value, shape);
  }
}

/// The names of the open dimensions of a graph's inputs.
using Symbols = std::unordered_set<std::string>;

Symbols symbols_of(const onnx::GraphProto& graph) {
  Symbols symbols;
  for (const auto& input : graph.input()) {
    for (const auto& dimension : input.type().tensor_type().shape().dim()) {
      if (dimension.has_dim_param()) symbols.insert(dimension.dim_param());
    }
  }
  return symbols;
}

void take_type(const onnx::TypeProto::Tensor& type, const Symbols& symbols, Tensor& tensor) {
  if (tensor.element == Element::unknown) tensor.element = static_cast<Element>(type.elem_type());
  if (tensor.shape || !type.has_shape()) return;
  Extents shape;
  tensor.axes.clear();
  for (const auto& dimension : type.shape().dim()) {
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
      shape.push_back(dimension.dim_value());
      tensor.axes.push_back(Variance::fixed);
    } else {
      tensor.axes.push_back(symbols.contains(dimension.dim_param()) ? Variance::open : Variance::unknown);
    }
  }
  if (shape.size() == tensor.axes.size()) tensor.shape = std::move(shape);
}

void take_types(const onnx::GraphProto& proto, const Symbols& symbols, Graph& graph) {
  for (const auto* values : {&proto.input(), &proto.output(), &proto.value_info()}) {
    for (const onnx::ValueInfoProto& value : *values) {
      const auto tensor = graph.tensors.find(value.name());
      if (tensor != graph.tensors.end()) take_type(value.type().tensor_type(), symbols, tensor->second);
    }
  }
  for (const auto& node : proto.node()) {
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) take_types(attribute.g(), symbols, graph);
    }
  }
}

}  // namespace

Graph infer_types(Graph graph, const InputShapes& shapes) {
  onnx::ModelProto proto = proto_of(graph, weights_of(graph));
  bind_shapes(*proto.mutable_graph(), graph.scope().inputs, shapes);
  const onnx::ShapeInferenceOptions options(/*check_type_val=*/false, /*strict_mode_val=*/0, /*data_prop_val=*/true);
  try {
    onnx::shape_inference::InferShapes(proto, onnx::OpSchemaRegistry::Instance(), options);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // What it found before the node that it gave up on still holds, and the probe finds the rest.
  }
  for (auto& [name, tensor] : graph.tensors) {
    if (tensor.stored) continue;
    tensor.element = Element::unknown;
    tensor.shape.reset();
    tensor.axes.clear();
  }
  take_types(proto.graph(), symbols_of(proto.graph()), graph);
  return graph;
}

}  // namespace qtune
