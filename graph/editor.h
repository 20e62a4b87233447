// Writes a new graph from a model's, node by node in topological order. It keeps protobuf's headers from its users.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "formats/onnx/model.h"

namespace qtune::importer {

inline constexpr const char* kMicrosoft = "com.microsoft";

using Attribute = std::variant<std::int64_t, float, std::string, Extents>;

struct Draft {
  std::string op;
  std::vector<std::string> inputs;
  std::map<std::string, Attribute> attributes;
  std::vector<std::string> outputs;  // none: one, with a fresh name
  std::string domain;
  std::string name;
  std::optional<NodeId> like;  // a node of the model, whose attributes this has too
};

class Editor {
 public:
  /// Starts with all of the model but its nodes.
  explicit Editor(Skeleton source);

  /// Of the model's main graph.
  NodeId node_count() const;
  Draft draft_of(NodeId id) const;

  /// Each returns the name of the first tensor that it adds.
  std::string add(const Draft& draft);
  std::string repeat(NodeId id, const std::string& first_input);  // the model's node, with an output of its own
  std::string constant(const Array& array);
  std::string integers(const Extents& values);  // a vector of s64
  std::string cast(const std::string& tensor, Element to);

  /// Makes the array one of the model's weights, under a new name.
  std::string weight(Model& model, const std::string& hint, Array array);

  /// Lets the graph read one of the model's weights that its source did not have.
  void reuse(const Model& model, const std::string& weight);

  /// Adds an input of any shape, under a fresh name.
  std::string input(Element element);

  /// Makes these the graph's outputs. One that the model has keeps its declaration.
  void set_outputs(const std::vector<std::string>& tensors);

  std::string fresh_name();
  std::string fresh_name(const std::string& hint);

  /// Tells ONNX Runtime of a shape that it cannot infer, unless the model does already. Negative extents are open.
  void declare(const std::string& tensor, Element element, const Extents& shape);

  /// Drops the nodes and the small initializers on which no output depends.
  void prune();

  const Skeleton& result() const { return result_; }

 private:
  Skeleton source_;
  Skeleton result_;
  std::unordered_set<std::string> taken_;
  std::unordered_set<std::string> declared_;
  int names_ = 0;
};

}  // namespace qtune::importer
