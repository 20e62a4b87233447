// Reads ONNX's files. Each function throws std::invalid_argument.
#pragma once

#include <filesystem>

#include "graph/model.h"

namespace qtune {

Model load_model(const std::filesystem::path& path);

/// Raises a model to opset 13, the first with a scale for each channel, if it is older. Its function stays the same.
void require_scale_axes(Model& model);

/// One tensor, as in the input_0.pb of a model's test data.
NamedArray read_tensor_file(const std::filesystem::path& path);

}  // namespace qtune
