// Keeps the tensors between convolutions in the kernels' layout.
//
// A tensor of the model may have a twin in that layout. Convolutions read and write twins, and so does each node
// between them that the layout does not concern. Each twin is also converted back, under the model's name for it, for
// whatever else reads it. Pruning the graph then leaves only the conversions at the edges.
#pragma once

#include <map>
#include <string>

#include "graph/editor.h"
#include "tasks/workload.h"

namespace qtune::ort {

/// How images lie in the model.
struct ImageForm {
  Layout layout = Layout::nchw;  // or nhwc
  std::int64_t channels = 1;
  std::int64_t axes = 2;  // spatial ones

  bool operator==(const ImageForm&) const = default;
};

class Images {
 public:
  Images(Editor& editor, const Graph& graph, Layout layout);

  /// Converts the tensor if it has no twin yet.
  std::string twin_of(const std::string& tensor, const ImageForm& form);

  /// Adds a node that writes twins. `node` has the model's name for its first output, whose twin is returned.
  std::string add(Node node, const ImageForm& form);

  /// Adds the model's node, working on twins if it follows a convolution and can.
  void carry(const Node& node);

 private:
  struct Twin {
    std::string name;
    ImageForm form;
    bool is_converted = false;  // from the model's tensor, and not the other way
  };

  /// Null unless a convolution, or a node that was carried, wrote the tensor.
  const Twin* written_twin(const std::string& tensor) const;

  // Each adds the node on twins and returns true, or does nothing.
  bool carry_elementwise(Node node);
  bool carry_concatenation(Node node);
  bool carry_pooling(const Node& pool);

  void read_twins(Node& node) const;
  std::string to_nhwc(std::string tensor, Layout from, const ImageForm& form);
  std::string from_nhwc(std::string tensor, Layout to, const ImageForm& form);

  Editor& editor_;
  const Graph& graph_;
  Layout layout_;
  std::map<std::string, Twin> twins_;
};

}  // namespace qtune::ort
