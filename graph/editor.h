// Writes a new graph from an old one, node by node in topological order. The old one stays as it is, so a pass can go
// on asking it who writes and reads each tensor.
//
//   Editor editor(graph);
//   for (Node node : editor.source_nodes()) editor.add(...);   // the node itself, or what replaces it
//   return pruned(editor.finish());
#pragma once

#include <span>
#include <string>
#include <unordered_set>

#include "graph/graph.h"

namespace qtune {

class Editor {
 public:
  /// Starts with all of the source but its nodes. The source must outlive the editor.
  explicit Editor(const Graph& source);

  /// Those of the main graph. Subgraphs are carried over as they are.
  std::span<const Node> source_nodes() const { return {source_.nodes.data(), source_.main_size()}; }

  // Each of these returns the name of the first tensor that it adds.

  /// A node without outputs gets one, under a fresh name.
  std::string add(Node node);

  /// A second node like that one, on another tensor and with an output of its own.
  std::string repeat(Node node, const std::string& first_input);

  std::string constant(Array array);
  std::string constant(const std::string& hint, const SharedConstant& shared);  // adds each only once
  std::string integers(const Extents& values);                                  // a vector of s64
  std::string cast(const std::string& tensor, Element to);
  std::string input(Element element);  // of any shape

  std::string fresh_name();
  std::string fresh_name(const std::string& hint);

  /// Tells ONNX Runtime of a shape that it cannot infer, unless the model does already. Negative extents are open.
  void declare(const std::string& tensor, Element element, const Extents& shape);

  /// Ends the editing. Tensors that the source had keep their types and shapes, and new results have none yet.
  Graph finish();

 private:
  const Graph& source_;
  Graph result_;
  std::unordered_set<std::string> declared_;
  std::map<SharedConstant, std::string> shared_names_;
  int names_ = 0;
};

}  // namespace qtune
