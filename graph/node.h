// A node of a graph and its attributes. Operators have ONNX's names and meanings, whatever file they came from.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "graph/array.h"

namespace qtune {

/// The domain of ONNX Runtime's own operators.
inline constexpr const char* kMicrosoft = "com.microsoft";

/// What a file says and no pass understands. Only that file's format can read it, and writes it back unchanged.
struct Opaque {
  std::string bytes;
};

struct Constant {
  Array array;    // without bytes, unless is_loaded() or its elements share bytes
  Opaque extras;  // such as strings, or the place of the elements in an external file

  /// Whether `array` holds a number for each element.
  bool is_loaded() const;
};

/// Copies of a graph share its constants, so a copy costs none of their memory.
using SharedConstant = std::shared_ptr<const Constant>;

SharedConstant share(Array array);

/// A position in Graph::scopes.
enum class ScopeId : std::size_t { main };

/// A ScopeId is a subgraph, such as a branch of an If.
using Attribute =
    std::variant<std::int64_t, float, std::string, Extents, std::vector<float>, SharedConstant, ScopeId, Opaque>;

using AttributeMap = std::map<std::string, Attribute>;

struct Node {
  std::string op;                   // see qualified_op()
  std::vector<std::string> inputs;  // an empty name stands for a tensor that is left out
  AttributeMap attributes;
  std::vector<std::string> outputs;
  std::string domain;
  std::string name;  // may be empty
  ScopeId scope = ScopeId::main;

  /// Tells the node from all others of its graph, and stays with it through every edit, while its position changes.
  /// A node that replaces another may take that one's. Graph::add() gives a new one to a node that has 0.
  std::size_t identity = 0;

  Opaque extras;

  /// Both are empty for a tensor that is left out.
  const std::string& input(std::size_t position) const;
  const std::string& output() const;  // the first

  /// Without the domain.
  std::string op_type() const;

  /// What users call the node: its name, or else as in "MatMul:y".
  std::string label() const;

  bool is_in_subgraph() const { return scope != ScopeId::main; }

  /// An attribute that is one number. A tensor of several is NaN.
  double attribute(const std::string& key, double fallback) const;

  /// Both are empty for an attribute that is left out.
  Extents list(const std::string& key) const;
  std::string word(const std::string& key) const;

  /// Those of the keys that the node has.
  AttributeMap attributes_among(std::initializer_list<const char*> keys) const;
};

/// "domain.Op", so that no pass takes a stranger's Conv for ONNX's. ONNX's and ONNX Runtime's own have no prefix.
std::string qualified_op(const std::string& domain, const std::string& op_type);

/// Whether the node's output has the same elements as its first input, in the same order.
bool only_reshapes(const Node& node);

}  // namespace qtune
