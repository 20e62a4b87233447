// Tensors whose bytes lie in files beside their model.
#pragma once

#include <functional>
#include <set>

#include "formats/onnx/proto.h"

namespace qtune {

struct DataLocation {
  std::string file;  // relative to Graph::data_folder
  std::uintmax_t offset = 0;
  std::uintmax_t length = 0;
};

struct ExternalFiles {
  std::filesystem::path folder;  // no link leads to it
  std::set<std::filesystem::path> files;
};

/// Checks that all external data of the model at that path is present, and reads in that of small tensors. Throws
/// std::invalid_argument.
ExternalFiles resolve_external_data(onnx::GraphProto& graph, const std::filesystem::path& model);

/// Of a tensor whose data is in a file in `folder`. `model` is for messages.
std::string read_external(const onnx::TensorProto& tensor, const std::filesystem::path& folder,
                          const std::filesystem::path& model);

/// Makes the tensor's data external.
void point_at(onnx::TensorProto& tensor, const DataLocation& location);

/// Initializers and attributes, those of subgraphs too.
void for_each_tensor(onnx::GraphProto& graph, const std::function<void(onnx::TensorProto&)>& visit);

}  // namespace qtune
