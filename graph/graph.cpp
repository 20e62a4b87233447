#include "graph/graph.h"

#include <algorithm>
#include <set>
#include <utility>

namespace qtune::importer {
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

double Node::attribute(const std::string& key, double fallback) const {
  const auto entry = numbers.find(key);
  return entry == numbers.end() ? fallback : entry->second;
}

Extents Node::list(const std::string& key) const { return lists.contains(key) ? lists.at(key) : Extents(); }

std::string Node::word(const std::string& key) const { return words.contains(key) ? words.at(key) : ""; }

void Graph::add(Node node, const std::vector<std::string>& outputs) {
  bool constant = !varies_by_itself(node.op);
  for (const std::string& name : node.inputs) {
    if (name.empty()) continue;
    tensors[name].consumers.push_back(nodes.size());
    constant &= tensors[name].constant;
  }
  const Tensor& first = (*this)[node.input(0)];
  for (const std::string& name : outputs) {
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
  return nodes[id].owner.empty() ? std::optional(id) : std::nullopt;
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

bool only_reshapes(const Node& node) {
  const std::string& op = node.op;
  return op == "Identity" || op == "Reshape" || op == "Flatten" || op == "Squeeze" || op == "Unsqueeze";
}

}  // namespace qtune::importer
