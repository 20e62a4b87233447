// What the files that handle ONNX's messages share. The header is slow to compile: the matchers do without it.
#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <limits>
#include <string>
#include <unordered_set>
#include <vector>

#include "formats/onnx/evaluate.h"
#include "graph/graph.h"
#include "formats/onnx/model.h"

namespace qtune::importer {

/// Keeps the order of the rest.
template <class Message>
void discard_if(google::protobuf::RepeatedPtrField<Message>& messages, const auto& is_unwanted) {
  int kept = 0;
  for (int i = 0; i < messages.size(); ++i) {
    if (!is_unwanted(messages[i])) messages.SwapElements(kept++, i);
  }
  messages.DeleteSubrange(kept, messages.size() - kept);
}

/// Protobuf's own limit.
inline constexpr std::uintmax_t kMaxFileBytes = std::numeric_limits<std::int32_t>::max();

// files.cpp

/// Throws std::invalid_argument.
onnx::ModelProto read_model_file(const std::filesystem::path& path);

// normalize.cpp

/// Removes differences of spelling: inlines functions, turns Constant nodes into initializers, drops initializers
/// from the inputs, imports each domain in use and sorts the nodes. Throws std::invalid_argument.
void normalize(onnx::ModelProto& proto, const std::filesystem::path& path);

/// The tensors that a node reads, with all that its subgraphs read.
std::vector<std::string> reads_of(const onnx::NodeProto& node);

/// Drops the nodes on which no output depends, and returns the tensors that are still read.
std::unordered_set<std::string> prune(onnx::GraphProto& graph);

// opsets.cpp

/// Those of another opset than the model's too. Throws std::invalid_argument.
void inline_functions(onnx::ModelProto& proto, const std::filesystem::path& path);

/// Exporters name the newest opset whether or not they use it. If ONNX Runtime may lack that one, this names an older
/// one under which every node means the same.
void lower_opset(onnx::ModelProto& proto);

// sparse.cpp

/// Turns the main graph's sparse initializers and sparse Constant nodes into plain initializers. Their external data
/// must have been read in. Throws std::invalid_argument.
void densify(onnx::GraphProto& graph, const std::filesystem::path& path);

// evaluate.cpp

/// Makes the answers the graph's only outputs, and returns their names. Each follows its tensor at once, which then
/// need not outlive its stage.
std::vector<std::string> ask(onnx::GraphProto& graph, const std::vector<Question>& questions);

// model.cpp

onnx::TensorProto& add_initializer(onnx::GraphProto& graph, const std::string& name, const Array& array);

/// With the array's type and shape.
void declare_input(onnx::GraphProto& graph, const std::string& name, const Array& array);

/// Whether the tensor might be a scale, a zero point, a bias or a shape, so that its values are worth having.
bool is_small(const onnx::TensorProto& tensor);

// view.cpp

Array array_of(const onnx::TensorProto& tensor);

/// `weights` says which of the graph's inputs are constants.
Graph view_of(const onnx::GraphProto& proto, const Arrays& weights);

}  // namespace qtune::importer
