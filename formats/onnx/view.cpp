// From ONNX's messages to a Graph.
#include <algorithm>
#include <deque>
#include <limits>
#include <utility>

#include "formats/onnx/proto.h"
#include "base/format.h"

namespace qtune::importer {
namespace {

/// Empty if the tensor is large, of an odd type, or has fewer or more values than its shape says.
std::vector<double> values_of(const onnx::TensorProto& tensor) {
  if (!is_small(tensor)) return {};
  std::vector<double> values = values_of(array_of(tensor));
  if (std::ssize(values) != elements_of({tensor.dims().begin(), tensor.dims().end()})) values.clear();
  return values;
}

std::optional<Extents> shape_of(const onnx::TypeProto::Tensor& type) {
  if (!type.has_shape()) return std::nullopt;
  Extents shape;
  for (const auto& dimension : type.shape().dim()) {
    if (!dimension.has_dim_value() || dimension.dim_value() < 0) return std::nullopt;
    shape.push_back(dimension.dim_value());
  }
  return shape;
}

/// Inputs and output are left to the caller, which knows their scope.
Node node_of(const onnx::NodeProto& proto) {
  const bool is_known_domain = proto.domain().empty() || proto.domain() == "com.microsoft";
  Node node{.name = proto.name(), .op = is_known_domain ? proto.op_type() : proto.domain() + "." + proto.op_type()};
  // An output's name is unique, and outlasts edits elsewhere in the graph.
  if (node.name.empty()) node.name = proto.op_type() + ":" + (proto.output().empty() ? "" : proto.output(0));
  for (const auto& attribute : proto.attribute()) {
    const std::string& key = attribute.name();
    if (attribute.type() == onnx::AttributeProto::INT) node.numbers[key] = static_cast<double>(attribute.i());
    if (attribute.type() == onnx::AttributeProto::FLOAT) node.numbers[key] = attribute.f();
    if (attribute.has_t()) {
      const std::vector<double> values = values_of(attribute.t());
      node.numbers[key] = values.size() == 1 ? values.front() : std::numeric_limits<double>::quiet_NaN();
    }
    if (attribute.has_s()) node.words[key] = attribute.s();
    if (!attribute.ints().empty()) node.lists[key].assign(attribute.ints().begin(), attribute.ints().end());
  }
  return node;
}

/// The main graph or a subgraph. Sibling subgraphs may use the same names, so each prefixes those that it defines.
struct Scope {
  const onnx::GraphProto* proto = nullptr;
  const Scope* outer = nullptr;
  std::string owner;
  std::string prefix;
  std::unordered_map<std::string, std::string> names;

  std::string define(const std::string& name) { return name.empty() ? name : names[name] = prefix + name; }

  std::string find(const std::string& name) const {
    if (outer == nullptr) return name;
    const auto entry = names.find(name);
    return entry == names.end() ? outer->find(name) : entry->second;
  }
};

void add_declarations(Graph& graph, Scope& scope) {
  for (const auto& input : scope.proto->input()) graph.tensors[scope.define(input.name())].from_inputs = true;
  for (const auto& initializer : scope.proto->initializer()) {
    Tensor& tensor = graph.tensors[scope.define(initializer.name())];
    tensor.element = static_cast<Element>(initializer.data_type());
    tensor.shape.emplace(initializer.dims().begin(), initializer.dims().end());
    tensor.values = values_of(initializer);
    tensor.constant = true;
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

std::vector<Variance> axes_of(const onnx::TypeProto::Tensor& type, const Symbols& symbols) {
  std::vector<Variance> axes;
  for (const auto& dimension : type.shape().dim()) {
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
      axes.push_back(Variance::fixed);
    } else {
      axes.push_back(symbols.contains(dimension.dim_param()) ? Variance::open : Variance::unknown);
    }
  }
  return axes;
}

void add_types(Graph& graph, const Scope& scope, const Symbols& symbols) {
  for (const auto* values : {&scope.proto->input(), &scope.proto->output(), &scope.proto->value_info()}) {
    for (const onnx::ValueInfoProto& value : *values) {
      Tensor& tensor = graph.tensors[scope.find(value.name())];
      const onnx::TypeProto::Tensor& type = value.type().tensor_type();
      if (tensor.element == Element::unknown) tensor.element = static_cast<Element>(type.elem_type());
      if (tensor.shape || !type.has_shape()) continue;
      tensor.shape = shape_of(type);
      tensor.axes = axes_of(type, symbols);
    }
  }
  for (const auto& output : scope.proto->output()) graph.tensors[scope.find(output.name())].is_needed = true;
}

void add_node(Graph& graph, Scope& scope, const onnx::NodeProto& proto) {
  Node node = node_of(proto);
  node.owner = scope.owner;
  for (const std::string& name : proto.input()) node.inputs.push_back(scope.find(name));
  std::vector<std::string> outputs;
  for (const std::string& name : proto.output()) outputs.push_back(scope.define(name));
  if (!outputs.empty()) node.output = outputs.front();
  graph.add(std::move(node), outputs);
}

}  // namespace

Array array_of(const onnx::TensorProto& tensor) {
  Array array{
      static_cast<Element>(tensor.data_type()), {tensor.dims().begin(), tensor.dims().end()}, tensor.raw_data()};
  // A narrower type has its bits in the low bytes of an int32.
  const auto append = [&](const auto& values) {
    for (const auto& value : values) {
      array.bytes.append(reinterpret_cast<const char*>(&value),
                         std::min<std::size_t>(bytes_of(array.element), sizeof value));
    }
  };
  append(tensor.float_data());
  append(tensor.int32_data());
  append(tensor.int64_data());
  append(tensor.uint64_data());
  append(tensor.double_data());
  return array;
}

Graph view_of(const onnx::GraphProto& proto, const Arrays& weights) {
  Graph graph;
  for (const auto& [name, array] : weights) graph.tensors[name].constant = true;
  const Symbols symbols = symbols_of(proto);
  std::deque<Scope> scopes{{.proto = &proto}};  // a deque, since scopes point at each other while it grows
  for (std::size_t i = 0; i < scopes.size(); ++i) {
    Scope& scope = scopes[i];
    add_declarations(graph, scope);
    for (const onnx::NodeProto& node : scope.proto->node()) {
      add_node(graph, scope, node);
      for (const auto& attribute : node.attribute()) {
        if (!attribute.has_g()) continue;
        scopes.push_back({&attribute.g(), &scope, node.op_type(), text::format("subgraph {}: ", scopes.size())});
      }
    }
    add_types(graph, scope, symbols);
  }
  graph.tensors.erase("");  // the name of whatever is left out
  return graph;
}

}  // namespace qtune::importer
