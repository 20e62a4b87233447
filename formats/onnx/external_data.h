// Tensors whose bytes lie in files beside their model.
#pragma once

#include <functional>

#include "formats/onnx/proto.h"

namespace qtune::importer {

struct Location {
  std::string file;  // relative to Model::data_folder
  std::uintmax_t offset = 0;
  std::uintmax_t length = 0;
};

/// Checks that all of the model's external data is present, reads in that of small tensors, and sets the model's
/// `data_folder` and `external_files`. Throws std::invalid_argument.
void resolve_external_data(Model& model);

/// Of a tensor of the model whose data is external.
std::string read_external(const onnx::TensorProto& tensor, const Model& model);

/// Makes the tensor's data external.
void point_at(onnx::TensorProto& tensor, const Location& location);

/// Initializers and attributes, those of subgraphs too.
void for_each_tensor(onnx::GraphProto& graph, const std::function<void(onnx::TensorProto&)>& visit);

}  // namespace qtune::importer
