// A whole model as plain values, with each tensor linked to the nodes that write and read it.
//
//   file --formats/--> Graph --passes/, through an Editor--> Graph --formats/--> file, or ONNX Runtime
//
// Subgraphs lie in the same lists as the main graph, so one search sees every reader of a tensor. No two tensors have
// one name, whatever their scopes.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/node.h"

namespace qtune {

/// A position in Graph::nodes. Edits change it, and keep Node::identity.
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
  SharedConstant stored;         // if the graph holds its elements, and no node computes them
  std::vector<double> values;    // only of a constant scalar or vector
  bool constant = false;         // stored, or computed from stored tensors alone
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

/// A fixed extent, or one that is open and may have a name.
struct Dimension {
  std::optional<std::int64_t> extent;
  std::string name;
};

/// What a model says of a tensor. That holds for its inputs, but a shape of any other may date from the export.
struct Declaration {
  std::string name;
  Element element = Element::unknown;
  std::optional<std::vector<Dimension>> dimensions;  // absent if even the rank is open
  bool is_container = false;                         // a map, a sequence or an optional, whose type is in `extras`
  Opaque extras;
};

/// The main graph, or a subgraph. The nodes of a subgraph may also read the tensors of the scopes around it.
struct Scope {
  std::string owner;  // the operator that has it as an attribute, such as "If"
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<Declaration> annotations;  // of inner tensors
  std::vector<std::string> constants;    // the tensors that are stored in it
  Opaque extras;
};

/// Read the members freely. Add nodes, inputs, outputs and constants through the functions, which keep the links.
struct Graph {
  std::vector<Node> nodes;  // the main graph's in topological order, then those of subgraphs
  std::unordered_map<std::string, Tensor> tensors;
  std::vector<Scope> scopes{Scope()};
  std::map<std::string, std::int64_t> opsets;  // by domain; ONNX's own is ""
  std::string data_folder;                     // to which external files are relative; no link leads to it
  Opaque extras;                               // the model's metadata
  std::size_t last_identity = 0;

  Scope& scope(ScopeId id = ScopeId::main) { return scopes[static_cast<std::size_t>(id)]; }
  const Scope& scope(ScopeId id = ScopeId::main) const { return scopes[static_cast<std::size_t>(id)]; }

  /// Appends a node, and links it to its tensors.
  void add(Node node);

  /// Removes all nodes, so that a pass can add back those that it wants. The tensors keep their types and shapes.
  std::vector<Node> take_nodes();

  /// The hint, with as many underscores after it as make it a new name.
  std::string reserve_name(std::string hint);

  void add_input(Declaration input, ScopeId in = ScopeId::main);
  void add_output(Declaration output, ScopeId in = ScopeId::main);

  /// Makes these the main graph's outputs. One that it has already keeps its declaration.
  void set_outputs(const std::vector<std::string>& names);

  /// Adds a constant, or gives one other elements.
  void store(const std::string& name, SharedConstant constant, ScopeId in = ScopeId::main);

  /// The nodes before this position are the main graph's.
  NodeId main_size() const;

  /// Whether the tensor is stored, with its numbers in memory. array() then gives them.
  bool has_array(const std::string& name) const { return (*this)[name].stored && (*this)[name].stored->is_loaded(); }
  const Array& array(const std::string& name) const { return tensors.at(name).stored->array; }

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

}  // namespace qtune
