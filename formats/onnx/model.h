// A loaded model. Its weights are held apart from its structure, which is then cheap to copy and edit.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/array.h"

namespace onnx {
class ModelProto;
}

namespace qtune::importer {

/// The most nodes in a model's main graph.
inline constexpr int kMaxNodes = 1'000'000;

/// A fixed extent, or one that is open and may have a name.
struct Dimension {
  std::optional<std::int64_t> extent;
  std::string name;
};

/// A tensor that the model's user supplies.
struct Input {
  std::string name;
  Element element = Element::unknown;
  std::optional<std::vector<Dimension>> dimensions;  // absent if even the rank is open
};

using InputShapes = std::map<std::string, Extents>;

using Skeleton = std::shared_ptr<onnx::ModelProto>;

struct Model {
  std::filesystem::path path;
  Skeleton skeleton;                  // as normalize() leaves it, with `weights` among its inputs
  Arrays weights;                     // the large initializers, but for those in external files
  std::filesystem::path data_folder;  // to which the skeleton's external data is relative; no link leads to it
  std::set<std::filesystem::path> external_files;
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
  std::set<std::string> container_outputs;  // those that are no tensor, but a map, a sequence or an optional
};

/// Throws std::invalid_argument.
Model load_model(const std::filesystem::path& path);

/// A model with these f32 inputs of any shape, and no node yet.
Model blank_model(const std::vector<std::string>& inputs);

/// Of ONNX's own operators.
std::int64_t opset_of(const Model& model);

/// Raises a model to opset 13, the first with a scale for each channel, if it is older. Its function stays the same.
/// Throws std::invalid_argument.
void require_scale_axes(Model& model);

/// Makes `skeleton` the model's, and lets go of the weights that it does not read.
void adopt(Model& model, Skeleton skeleton);

/// One tensor, as in the input_0.pb of a model's test data. Throws std::invalid_argument.
NamedArray read_tensor_file(const std::filesystem::path& path);

/// The model's own file, and those of its external data.
std::vector<std::filesystem::path> files_of(const Model& model);

}  // namespace qtune::importer
