#include "graph/editor.h"

#include <algorithm>
#include <utility>

#include "formats/onnx/proto.h"

namespace qtune::importer {
namespace {

void set_value(onnx::AttributeProto& to, const Attribute& value) {
  if (const auto* const integer = std::get_if<std::int64_t>(&value)) {
    to.set_type(onnx::AttributeProto::INT);
    to.set_i(*integer);
  } else if (const auto* const real = std::get_if<float>(&value)) {
    to.set_type(onnx::AttributeProto::FLOAT);
    to.set_f(*real);
  } else if (const auto* const text = std::get_if<std::string>(&value)) {
    to.set_type(onnx::AttributeProto::STRING);
    to.set_s(*text);
  } else {
    to.set_type(onnx::AttributeProto::INTS);
    for (const std::int64_t each : std::get<Extents>(value)) to.add_ints(each);
  }
}

void import_domain(onnx::ModelProto& proto, const std::string& domain) {
  if (std::ranges::count(proto.opset_import(), domain, &onnx::OperatorSetIdProto::domain) != 0) return;
  onnx::OperatorSetIdProto& opset = *proto.add_opset_import();
  opset.set_domain(domain);
  opset.set_version(1);
}

}  // namespace

Editor::Editor(Skeleton source) : source_(std::move(source)), result_(std::make_shared<onnx::ModelProto>(*source_)) {
  const onnx::GraphProto& graph = source_->graph();
  for (const auto& input : graph.input()) taken_.insert(input.name());
  for (const auto& tensor : graph.initializer()) taken_.insert(tensor.name());
  for (const auto& node : graph.node()) taken_.insert(node.output().begin(), node.output().end());
  for (const auto* values : {&graph.value_info(), &graph.output()}) {
    for (const auto& value : *values) declared_.insert(value.name());
  }
  result_->mutable_graph()->clear_node();
}

NodeId Editor::node_count() const { return source_->graph().node_size(); }

Draft Editor::draft_of(NodeId id) const {
  const onnx::NodeProto& node = source_->graph().node(static_cast<int>(id));
  return {.op = node.op_type(),
          .inputs = {node.input().begin(), node.input().end()},
          .outputs = {node.output().begin(), node.output().end()},
          .domain = node.domain(),
          .name = node.name(),
          .like = id};
}

std::string Editor::add(const Draft& draft) {
  import_domain(*result_, draft.domain);
  onnx::NodeProto& node = *result_->mutable_graph()->add_node();
  node.set_op_type(draft.op);
  node.set_domain(draft.domain);
  node.set_name(draft.name);
  for (const std::string& name : draft.inputs) node.add_input(name);
  for (const std::string& name : draft.outputs) node.add_output(name);
  if (draft.outputs.empty()) node.add_output(fresh_name());
  if (draft.like) *node.mutable_attribute() = source_->graph().node(static_cast<int>(*draft.like)).attribute();
  discard_if(*node.mutable_attribute(), [&](const auto& old) { return draft.attributes.contains(old.name()); });
  for (const auto& [name, value] : draft.attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    set_value(attribute, value);
  }
  return node.output(0);
}

std::string Editor::repeat(NodeId id, const std::string& first_input) {
  Draft node = draft_of(id);
  node.inputs.front() = first_input;
  node.outputs.clear();
  node.name.clear();
  return add(node);
}

std::string Editor::constant(const Array& array) {
  return add_initializer(*result_->mutable_graph(), fresh_name(), array).name();
}

std::string Editor::integers(const Extents& values) {
  const std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(std::int64_t));
  return constant({Element::s64, {std::ssize(values)}, bytes});
}

std::string Editor::cast(const std::string& tensor, Element to) {
  return add({"Cast", {tensor}, {{"to", static_cast<std::int64_t>(to)}}});
}

std::string Editor::input(Element element) {
  std::string name = fresh_name();
  declare_input(*result_->mutable_graph(), name, {element});
  return name;
}

void Editor::set_outputs(const std::vector<std::string>& tensors) {
  const auto& declared = source_->graph().output();
  result_->mutable_graph()->clear_output();
  for (const std::string& name : tensors) {
    onnx::ValueInfoProto& output = *result_->mutable_graph()->add_output();
    const auto declaration = std::ranges::find(declared, name, &onnx::ValueInfoProto::name);
    if (declaration != declared.end()) output = *declaration;
    output.set_name(name);
  }
}

std::string Editor::fresh_name() {
  std::string name;
  do {
    name = "qtune/" + std::to_string(names_++);
  } while (taken_.contains(name));
  return name;
}

std::string Editor::fresh_name(const std::string& hint) {
  std::string name = hint;
  while (!taken_.insert(name).second) name += '_';
  return name;
}

std::string Editor::weight(Model& model, const std::string& hint, Array array) {
  std::string name = fresh_name(hint);
  while (model.weights.contains(name)) name = fresh_name(name);
  declare_input(*result_->mutable_graph(), name, array);
  model.weights.emplace(name, std::move(array));
  return name;
}

void Editor::reuse(const Model& model, const std::string& weight) {
  if (taken_.insert(weight).second) declare_input(*result_->mutable_graph(), weight, model.weights.at(weight));
}

void Editor::declare(const std::string& tensor, Element element, const Extents& shape) {
  if (!declared_.insert(tensor).second) return;
  onnx::ValueInfoProto& value = *result_->mutable_graph()->add_value_info();
  value.set_name(tensor);
  onnx::TypeProto::Tensor& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(element));
  onnx::TensorShapeProto& dimensions = *type.mutable_shape();
  for (const std::int64_t extent : shape) {
    onnx::TensorShapeProto::Dimension& dimension = *dimensions.add_dim();
    if (extent >= 0) dimension.set_dim_value(extent);
  }
}

void Editor::prune() {
  onnx::GraphProto& graph = *result_->mutable_graph();
  const std::unordered_set<std::string> needed = importer::prune(graph);
  const auto is_unused = [&](const auto& named) { return !needed.contains(named.name()); };
  discard_if(*graph.mutable_initializer(), is_unused);
  discard_if(*graph.mutable_value_info(), is_unused);
}

}  // namespace qtune::importer
