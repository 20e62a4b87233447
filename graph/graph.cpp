#include "graph/graph.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

namespace qtune {
namespace {

/// Operators that draw random numbers, or whose subgraphs read more than the node's inputs.
bool varies_by_itself(const std::string& op) {
  return op.starts_with("Random") || op == "Bernoulli" || op == "Multinomial" || op == "If" || op == "Loop" ||
         op == "Scan";
}

bool only_moves(const Node& node) {
  static const std::set<std::string> kOps{"Cast",  "Concat", "Expand", "Gather",   "Pad",
                                          "Slice", "Split",  "Tile",   "Transpose"};
  return only_reshapes(node) || kOps.contains(node.op);
}

}  // namespace

bool Tensor::is_fixed() const {
  return shape && std::ranges::all_of(axes, [](Variance axis) { return axis == Variance::fixed; });
}

void Graph::add(Node node) {
  if (node.identity == 0) node.identity = ++last_identity;
  opsets.try_emplace(node.domain, 1);
  bool constant = !varies_by_itself(node.op);
  for (const std::string& name : node.inputs) {
    if (name.empty()) continue;
    tensors[name].consumers.push_back(nodes.size());
    constant &= tensors[name].constant;
  }
  const Tensor& first = (*this)[node.input(0)];
  for (const std::string& name : node.outputs) {
    if (name.empty()) continue;
    Tensor& output = tensors[name];
    output.producer = nodes.size();
    output.constant = constant;
    output.from_inputs = first.from_inputs && (only_reshapes(node) || node.op == "DequantizeLinear");
    output.dequantized = node.op == "DequantizeLinear" || (first.dequantized && only_moves(node));
    if (only_reshapes(node)) output.values = first.values;
  }
  nodes.push_back(std::move(node));
}

std::vector<Node> Graph::take_nodes() {
  for (auto& [name, tensor] : tensors) {
    tensor.producer.reset();
    tensor.consumers.clear();
  }
  return std::exchange(nodes, {});
}

std::string Graph::reserve_name(std::string hint) {
  while (!tensors.try_emplace(hint).second) hint += '_';
  return hint;
}

void Graph::add_input(Declaration input, ScopeId in) {
  tensors[input.name].from_inputs = true;
  scope(in).inputs.push_back(std::move(input));
}

void Graph::add_output(Declaration output, ScopeId in) {
  if (!output.name.empty()) tensors[output.name].is_needed = true;
  scope(in).outputs.push_back(std::move(output));
}

void Graph::set_outputs(const std::vector<std::string>& names) {
  std::map<std::string, Declaration> declared;
  for (const Declaration& output : std::exchange(scope().outputs, {})) {
    if (tensors.contains(output.name)) tensors[output.name].is_needed = false;
    declared.emplace(output.name, output);
  }
  for (const std::string& name : names) add_output(declared.contains(name) ? declared.at(name) : Declaration{name});
}

void Graph::store(const std::string& name, SharedConstant constant, ScopeId in) {
  if (name.empty()) return;  // that name stands for whatever is left out
  Tensor& tensor = tensors[name];
  if (!tensor.stored) scope(in).constants.push_back(name);
  const Array& elements = constant->array;
  tensor.element = elements.element;
  tensor.shape = elements.shape;
  tensor.values = constant->is_loaded() && is_small(elements.shape) ? values_of(elements) : std::vector<double>();
  tensor.constant = true;
  tensor.stored = std::move(constant);
}

NodeId Graph::main_size() const {
  return std::ranges::partition_point(nodes, std::logical_not(), &Node::is_in_subgraph) - nodes.begin();
}

const Tensor& Graph::operator[](const std::string& name) const {
  static const Tensor kLeftOut;
  const auto entry = tensors.find(name);
  return entry == tensors.end() ? kLeftOut : entry->second;
}

const Node* Graph::producer(const std::string& name) const {
  const auto id = (*this)[name].producer;
  return id ? &nodes[*id] : nullptr;
}

std::optional<NodeId> Graph::sole_consumer(const std::string& name) const {
  const Tensor& tensor = (*this)[name];
  if (tensor.is_needed || tensor.consumers.size() != 1) return std::nullopt;
  const NodeId id = tensor.consumers.front();
  return nodes[id].is_in_subgraph() ? std::nullopt : std::optional(id);
}

bool Graph::knows(const std::vector<std::string>& names) const {
  return std::ranges::all_of(names, [&](const std::string& name) {
    return name.empty() || ((*this)[name].shape && (*this)[name].element != Element::unknown);
  });
}

bool Graph::is_zero(std::string name) const {
  if (name.empty()) return true;
  for (int step = 0; step < kLongestTrace; ++step) {
    const std::vector<double>& values = (*this)[name].values;
    if (!values.empty()) return std::ranges::all_of(values, [](double value) { return value == 0; });
    const Node* node = producer(name);
    if (node == nullptr) return false;
    // PyTorch writes zero points as Cast(ConstantOfShape).
    if (node->op == "ConstantOfShape") return node->attribute("value", 0) == 0;
    if (node->op != "Cast" && !only_reshapes(*node)) return false;
    name = node->input(0);
  }
  return false;
}

}  // namespace qtune
