// From ONNX's messages to a Graph. Each function clears the fields that it has understood, and keeps the rest of its
// message as `extras`. writer.cpp starts from those, so fields that neither file knows survive.
#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>

#include "base/message.h"
#include "formats/onnx/proto.h"

namespace qtune {
namespace {

Opaque rest_of(const google::protobuf::MessageLite& message) { return {message.SerializeAsString()}; }

Declaration declaration_from(onnx::ValueInfoProto& value) {
  Declaration declaration{.name = value.name(), .is_container = value.has_type() && !value.type().has_tensor_type()};
  const onnx::TypeProto::Tensor& type = value.type().tensor_type();
  declaration.element = static_cast<Element>(type.elem_type());
  if (type.has_shape()) declaration.dimensions.emplace();
  for (const auto& dimension : type.shape().dim()) {
    const bool fixed = dimension.has_dim_value() && dimension.dim_value() >= 0;  // some exporters write -1
    declaration.dimensions->push_back(
        {fixed ? std::optional(dimension.dim_value()) : std::nullopt, dimension.dim_param()});
  }
  value.clear_name();
  if (!declaration.is_container) value.clear_type();
  declaration.extras = rest_of(value);
  return declaration;
}

/// The main graph or a subgraph, and the names that its tensors have in the Graph.
struct Block {
  onnx::GraphProto proto;
  ScopeId id = ScopeId::main;
  const Block* outer = nullptr;
  std::unordered_map<std::string, std::string> names;

  std::string find(const std::string& name) const {
    if (outer == nullptr) return name;
    const auto entry = names.find(name);
    return entry == names.end() ? outer->find(name) : entry->second;
  }
};

class Reader {
 public:
  Reader(Graph& graph, const std::filesystem::path& path, const Weights& weights)
      : graph_(graph), path_(path), weights_(weights) {}

  /// Reads each subgraph after the whole of the graph that owns it.
  void read(onnx::GraphProto main) {
    graph_.nodes.reserve(main.node_size());
    blocks_.push_back({std::move(main)});
    for (std::size_t i = 0; i < blocks_.size(); ++i) read(blocks_[i]);  // NOLINT(modernize-loop-convert): it grows
  }

 private:
  /// The branches of an If often use the same names. A tensor keeps its own unless that is taken.
  void name_tensors(Block& block) {
    const std::string suffix = "/subgraph " + std::to_string(static_cast<std::size_t>(block.id));
    const auto define = [&](const std::string& name) {
      if (name.empty() || block.names.contains(name)) return;
      block.names[name] = graph_.reserve_name(graph_.tensors.contains(name) ? name + suffix : name);
    };
    for (const auto& input : block.proto.input()) define(input.name());
    for (const auto& tensor : block.proto.initializer()) define(tensor.name());
    for (const auto& node : block.proto.node()) std::ranges::for_each(node.output(), define);
  }

  void read(Block& block) {
    if (block.id != ScopeId::main) name_tensors(block);
    onnx::GraphProto& proto = block.proto;
    const auto declaration = [&](onnx::ValueInfoProto& value) {
      value.set_name(block.find(value.name()));
      return declaration_from(value);
    };
    for (auto& tensor : *proto.mutable_initializer()) {
      const std::string name = block.find(tensor.name());
      graph_.store(name, constant_from(std::move(tensor)), block.id);
    }
    for (auto& input : *proto.mutable_input()) {
      if (block.id == ScopeId::main && weights_.contains(input.name())) {
        graph_.store(input.name(), weights_.at(input.name()));
      } else {
        graph_.add_input(declaration(input), block.id);
      }
    }
    for (auto& node : *proto.mutable_node()) graph_.add(node_from(std::move(node), block));
    for (auto& output : *proto.mutable_output()) graph_.add_output(declaration(output), block.id);
    for (auto& value : *proto.mutable_value_info()) graph_.scope(block.id).annotations.push_back(declaration(value));
    proto.clear_initializer();
    proto.clear_input();
    proto.clear_node();
    proto.clear_output();
    proto.clear_value_info();
    graph_.scope(block.id).extras = rest_of(proto);
  }

  /// Numbers become bytes. Strings, the place of external data and a list of the wrong length stay in the extras.
  SharedConstant constant_from(onnx::TensorProto tensor) const {
    Constant constant{{static_cast<Element>(tensor.data_type()), {tensor.dims().begin(), tensor.dims().end()}}};
    Array& array = constant.array;
    const int width = bytes_of(array.element);
    const bool is_raw = tensor.has_raw_data();
    array.bytes = is_raw ? std::move(*tensor.mutable_raw_data()) : array_of(tensor).bytes;
    const bool is_whole = constant.is_loaded() && array.bytes.size() % width == 0;
    if (is_raw && width != 0 && !is_whole) {
      refuse("'{}' is damaged: tensor '{}' is {} {} but has {} bytes; export it again", path_.string(), tensor.name(),
             text_of(array.shape), name_of(array.element), array.bytes.size());
    }
    if (is_whole) {
      tensor.clear_float_data();
      tensor.clear_int32_data();
      tensor.clear_int64_data();
      tensor.clear_uint64_data();
      tensor.clear_double_data();
    } else if (!is_raw) {
      array.bytes.clear();
    }
    tensor.clear_name();
    tensor.clear_data_type();
    tensor.clear_dims();
    tensor.clear_raw_data();
    constant.extras = rest_of(tensor);
    return std::make_shared<const Constant>(std::move(constant));
  }

  Attribute attribute_from(onnx::AttributeProto& attribute, const std::string& op, const Block& block) {
    if (attribute.has_g()) {
      const auto id = static_cast<ScopeId>(graph_.scopes.size());
      graph_.scopes.push_back({.owner = op});
      blocks_.push_back({std::move(*attribute.mutable_g()), id, &block});
      return id;
    }
    switch (attribute.type()) {
      case onnx::AttributeProto::INT: return attribute.i();
      case onnx::AttributeProto::FLOAT: return attribute.f();
      case onnx::AttributeProto::STRING: return attribute.s();
      case onnx::AttributeProto::INTS: return Extents(attribute.ints().begin(), attribute.ints().end());
      case onnx::AttributeProto::FLOATS: return std::vector(attribute.floats().begin(), attribute.floats().end());
      case onnx::AttributeProto::TENSOR: return constant_from(std::move(*attribute.mutable_t()));
      default: return rest_of(attribute);
    }
  }

  Node node_from(onnx::NodeProto proto, const Block& block) {
    Node node{.op = qualified_op(proto.domain(), proto.op_type()),
              .domain = proto.domain(),
              .name = proto.name(),
              .scope = block.id};
    node.inputs.reserve(proto.input_size());
    for (const std::string& name : proto.input()) node.inputs.push_back(block.find(name));
    for (const std::string& name : proto.output()) node.outputs.push_back(block.find(name));
    // Users know a node without a name by the name that its output has in the file.
    if (node.name.empty() && !node.outputs.empty() && node.output() != proto.output(0)) {
      node.name = proto.op_type() + ":" + proto.output(0);
    }
    for (auto& attribute : *proto.mutable_attribute()) {
      node.attributes[attribute.name()] = attribute_from(attribute, proto.op_type(), block);
    }
    proto.clear_op_type();
    proto.clear_domain();
    proto.clear_name();
    proto.clear_input();
    proto.clear_output();
    proto.clear_attribute();
    node.extras = rest_of(proto);
    return node;
  }

  Graph& graph_;
  const std::filesystem::path& path_;
  const Weights& weights_;
  std::deque<Block> blocks_;  // a deque, since blocks point at each other while it grows
};

}  // namespace

Array array_of(const onnx::TensorProto& tensor) {
  Array array{
      static_cast<Element>(tensor.data_type()), {tensor.dims().begin(), tensor.dims().end()}, tensor.raw_data()};
  // A narrower type has its bits in the low bytes of an int32.
  const auto append = [&](const auto& values) {
    const std::size_t width = bytes_of(array.element);
    for (const auto& value : values) {
      array.bytes.append(reinterpret_cast<const char*>(&value), std::min(width, sizeof value));
    }
  };
  append(tensor.float_data());
  append(tensor.int32_data());
  append(tensor.int64_data());
  append(tensor.uint64_data());
  append(tensor.double_data());
  return array;
}

Graph graph_of(onnx::ModelProto proto, const std::filesystem::path& path, const Weights& weights) {
  Graph graph;
  for (const auto& opset : proto.opset_import()) graph.opsets[opset.domain()] = opset.version();
  Reader(graph, path, weights).read(std::move(*proto.mutable_graph()));
  proto.clear_opset_import();
  proto.clear_graph();
  graph.extras = rest_of(proto);
  return graph;
}

}  // namespace qtune
