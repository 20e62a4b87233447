// Exporters spell one graph in many ways. After this file there is one.
#include <algorithm>
#include <functional>
#include <queue>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/message.h"
#include "formats/onnx/proto.h"

namespace qtune {
namespace {

void collect_domains(onnx::GraphProto& graph, std::set<std::string>& domains) {
  for (auto& node : *graph.mutable_node()) {
    if (node.domain() == "ai.onnx") node.clear_domain();
    domains.insert(node.domain());
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) collect_domains(*attribute.mutable_g(), domains);
    }
  }
}

/// ONNX Runtime accepts a node whose domain is not imported, and ONNX's inference does not.
void import_domains(onnx::ModelProto& proto) {
  std::set<std::string> missing{""};
  collect_domains(*proto.mutable_graph(), missing);
  for (auto& opset : *proto.mutable_opset_import()) {
    if (opset.domain() == "ai.onnx") opset.clear_domain();
    missing.erase(opset.domain());
  }
  constexpr int kRecentOpset = 21;
  for (const std::string& domain : missing) {
    onnx::OperatorSetIdProto& opset = *proto.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(domain.empty() ? kRecentOpset : 1);
  }
}

/// Moves a Constant's value out of its attribute. Strings and sparse tensors stay.
std::optional<onnx::TensorProto> take_value(onnx::AttributeProto& value) {
  if (value.has_t()) return std::move(*value.mutable_t());
  onnx::TensorProto tensor;
  if (value.has_f()) tensor.add_float_data(value.f());
  if (value.has_i()) tensor.add_int64_data(value.i());
  tensor.mutable_float_data()->MergeFrom(value.floats());
  tensor.mutable_int64_data()->MergeFrom(value.ints());
  const int count = tensor.float_data_size() + tensor.int64_data_size();
  if (count == 0) return std::nullopt;
  if (!value.has_f() && !value.has_i()) tensor.add_dims(count);
  tensor.set_data_type(tensor.float_data().empty() ? onnx::TensorProto::INT64 : onnx::TensorProto::FLOAT);
  return tensor;
}

void gather_constants(onnx::GraphProto& graph) {
  discard_if(*graph.mutable_node(), [&](onnx::NodeProto& node) {
    if (node.op_type() != "Constant" || node.attribute_size() != 1 || node.output_size() != 1) return false;
    auto tensor = take_value(*node.mutable_attribute(0));
    if (!tensor) return false;
    tensor->set_name(node.output(0));
    graph.mutable_initializer()->Add(std::move(*tensor));
    return true;
  });
  std::unordered_set<std::string> initialized;
  for (const auto& tensor : graph.initializer()) initialized.insert(tensor.name());
  discard_if(*graph.mutable_input(),
             [&](const onnx::ValueInfoProto& input) { return initialized.contains(input.name()); });
}

/// For each node, the nodes that read one of its outputs, once for each use.
std::vector<std::vector<int>> readers_of(const onnx::GraphProto& graph, const std::string& model) {
  std::unordered_map<std::string, int> producers;
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& output : graph.node(i).output()) {
      if (!output.empty() && !producers.emplace(output, i).second) {
        refuse("'{}' is damaged: two nodes write '{}'; export it again", model, output);
      }
    }
  }
  std::vector<std::vector<int>> readers(graph.node_size());
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& name : reads_of(graph.node(i))) {
      if (const auto producer = producers.find(name); producer != producers.end())
        readers[producer->second].push_back(i);
    }
  }
  return readers;
}

/// Kahn's algorithm. It takes the earliest node that is ready, so a sorted graph keeps its order.
void sort_nodes(onnx::GraphProto& graph, const std::string& model) {
  const std::vector<std::vector<int>> readers = readers_of(graph, model);
  std::vector<int> awaited(readers.size());
  for (const std::vector<int>& nodes : readers) {
    for (const int reader : nodes) ++awaited[reader];
  }
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int i = 0; i < graph.node_size(); ++i) {
    if (awaited[i] == 0) ready.push(i);
  }
  google::protobuf::RepeatedPtrField<onnx::NodeProto> sorted;
  while (!ready.empty()) {
    const int node = ready.top();
    ready.pop();
    sorted.Add(std::move(*graph.mutable_node(node)));
    for (const int reader : readers[node]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  if (sorted.size() != graph.node_size()) refuse("'{}' is damaged: its nodes form a cycle; export it again", model);
  graph.mutable_node()->Swap(&sorted);
}

/// Shape inference divides by strides and by numbers of heads, unchecked.
void require_positive_divisors(const onnx::GraphProto& graph, const std::string& model) {
  for (const auto& node : graph.node()) {
    const bool slides = node.op_type().find("Conv") != std::string::npos || node.op_type().ends_with("Pool");
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) require_positive_divisors(attribute.g(), model);
      if (slides && attribute.name() == "strides" &&
          std::ranges::any_of(attribute.ints(), [](auto s) { return s < 1; })) {
        refuse("'{}' is damaged: a {} has a stride below 1; export it again", model, node.op_type());
      }
      if (node.op_type() == "Attention" && attribute.name().ends_with("_num_heads") && attribute.i() < 1) {
        refuse("'{}' is damaged: an Attention has a {} below 1; export it again", model, attribute.name());
      }
    }
  }
}

std::unordered_set<std::string> names_defined_in(const onnx::GraphProto& graph) {
  std::unordered_set<std::string> names;
  for (const auto& input : graph.input()) names.insert(input.name());
  for (const auto& tensor : graph.initializer()) names.insert(tensor.name());
  for (const auto& node : graph.node()) names.insert(node.output().begin(), node.output().end());
  return names;
}

}  // namespace

void normalize(onnx::ModelProto& proto, const std::filesystem::path& path) {
  inline_functions(proto, path);
  onnx::GraphProto& graph = *proto.mutable_graph();
  if (graph.node_size() > kMaxNodes) {
    refuse("'{}' has {} nodes, past the limit of {}; split the model", path.string(), graph.node_size(), kMaxNodes);
  }
  require_positive_divisors(graph, path.string());
  import_domains(proto);
  lower_opset(proto);
  gather_constants(graph);
  sort_nodes(graph, path.string());
  // Before version 4 every initializer was an input too.
  proto.set_ir_version(std::clamp<std::int64_t>(proto.ir_version(), 4, kNewestIrVersion));
}

std::vector<std::string> reads_of(const onnx::NodeProto& node) {
  std::vector<std::string> names(node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const auto local = names_defined_in(attribute.g());
    const auto capture = [&](const std::string& name) {
      if (!local.contains(name)) names.push_back(name);
    };
    for (const auto& inner : attribute.g().node()) std::ranges::for_each(reads_of(inner), capture);
    for (const auto& output : attribute.g().output()) capture(output.name());
  }
  return names;
}

}  // namespace qtune
