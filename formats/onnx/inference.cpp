#include "formats/onnx/inference.h"

#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <unordered_set>

#include "formats/onnx/proto.h"
#include "base/format.h"

namespace qtune::importer {
namespace {

bool is_fixed(const Input& input) {
  return input.dimensions && std::ranges::all_of(*input.dimensions, [](const Dimension& dimension) {
           return dimension.extent.has_value();
         });
}

/// A declared shape often dates from the sizes at export. It is believed only where inference has no rule and the
/// model has no size to choose.
void forget_declared_shapes(onnx::GraphProto& graph, const std::vector<Input>& inputs) {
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

/// A copy of the skeleton with these shapes, and without the declared shapes that they may have made stale.
onnx::ModelProto with_shapes(const Model& model, const Skeleton& skeleton, const InputShapes& shapes) {
  onnx::ModelProto proto = *skeleton;
  onnx::GraphProto& graph = *proto.mutable_graph();
  drop_redeclarations(graph);
  forget_declared_shapes(graph, model.inputs);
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
  return proto;
}

Graph infer(const Model& model, onnx::ModelProto proto) {
  const onnx::ShapeInferenceOptions options(/*check_type_val=*/false, /*strict_mode_val=*/0, /*data_prop_val=*/true);
  try {
    onnx::shape_inference::InferShapes(proto, onnx::OpSchemaRegistry::Instance(), options);
  } catch (const std::exception&) {
    // What it found before the node that it gave up on still holds, and the probe finds the rest.
    return view_of(proto.graph(), model.weights);
  }
  return view_of(proto.graph(), model.weights);
}

}  // namespace

Graph infer_graph(const Model& model, const InputShapes& shapes) {
  return infer(model, with_shapes(model, model.skeleton, shapes));
}

Graph infer_graph_of(const Model& model, const Skeleton& skeleton) {
  return infer(model, with_shapes(model, skeleton, {}));
}

}  // namespace qtune::importer
