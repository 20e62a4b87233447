// A model as the matchers see it: plain values, with each tensor linked to the nodes that write and read it.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/array.h"

namespace qtune::importer {

/// A position in Graph::nodes. It is the same for all the graphs of one Model.
using NodeId = std::size_t;

/// How many nodes a matcher follows from one tensor. The bound keeps matching linear in the size of the graph.
inline constexpr int kLongestTrace = 16;

/// What an axis does when the model's inputs take other sizes.
enum class Variance {
  fixed,
  open,     // it follows an open dimension of an input
  unknown,  // inference lost track of it, or it depends on the data
};

struct Tensor {
  Element element = Element::unknown;
  std::optional<Extents> shape;  // only if every extent is known
  std::vector<Variance> axes;    // if the rank is known; a constant may have none
  std::vector<double> values;    // only of a constant scalar or vector
  bool constant = false;         // computed from initializers alone
  bool from_inputs = false;      // an input of the graph, or one that was only dequantized or reshaped
  bool dequantized = false;      // the result of a Dequantize, or values that were picked from one
  bool is_needed = false;        // an output of the graph, or an operand of a match: nothing folds through it
  std::optional<NodeId> producer;
  std::vector<NodeId> consumers;  // one entry for each use

  Variance variance_of(std::size_t axis) const { return axis < axes.size() ? axes[axis] : Variance::fixed; }

  /// Whether `shape` holds at every size that the model declares, and not just at the sizes being matched.
  bool is_fixed() const;

  /// Whether it has one element at every size.
  bool is_single() const { return is_fixed() && elements_of(*shape) == 1; }
};

struct Node {
  std::string name;
  std::string op;  // "domain.Op", but for ONNX's own domain and com.microsoft
  std::vector<std::string> inputs;
  std::string output;                        // the first
  std::map<std::string, double> numbers;     // the attributes that are one number,
  std::map<std::string, Extents> lists;      // a list of integers,
  std::map<std::string, std::string> words;  // or a string
  std::string owner;                         // the operator in whose subgraph the node lies, if any

  /// Empty for an input that is left out.
  std::string input(std::size_t position) const { return position < inputs.size() ? inputs[position] : ""; }

  double attribute(const std::string& key, double fallback) const;

  /// Both are empty for an attribute that is left out.
  Extents list(const std::string& key) const;
  std::string word(const std::string& key) const;
};

struct Graph {
  std::vector<Node> nodes;  // the main graph's in topological order, then those of subgraphs
  std::unordered_map<std::string, Tensor> tensors;

  /// Appends a node, and links it to its tensors.
  void add(Node node, const std::vector<std::string>& outputs);

  /// A tensor of which nothing is known stands in for one that is left out.
  const Tensor& operator[](const std::string& name) const;

  const Node* producer(const std::string& name) const;

  /// The node that could absorb the tensor: its one use, in the main graph, if it is not needed besides.
  std::optional<NodeId> sole_consumer(const std::string& name) const;

  /// Whether each tensor is left out, or has a type and a shape.
  bool knows(const std::vector<std::string>& names) const;

  /// Whether the tensor is left out, or has one element.
  bool is_at_most_one(const std::string& name) const { return name.empty() || (*this)[name].is_single(); }

  /// Whether the tensor is left out, or is a constant of zeros.
  bool is_zero(std::string name) const;
};

/// Whether the node's output has the same elements as its first input, in the same order.
bool only_reshapes(const Node& node);

}  // namespace qtune::importer
