#include "formats/onnx/model.h"

#include <algorithm>
#include <utility>

#include "formats/onnx/external_data.h"
#include "base/message.h"
#include "formats/onnx/proto.h"

namespace qtune::importer {
namespace {

Input input_of(const onnx::ValueInfoProto& value) {
  const onnx::TypeProto::Tensor& type = value.type().tensor_type();
  Input input{.name = value.name(), .element = static_cast<Element>(type.elem_type())};
  if (!type.has_shape()) return input;
  input.dimensions.emplace();
  for (const auto& dimension : type.shape().dim()) {
    const bool fixed = dimension.has_dim_value() && dimension.dim_value() >= 0;  // some exporters write -1
    input.dimensions->push_back({fixed ? std::optional(dimension.dim_value()) : std::nullopt, dimension.dim_param()});
  }
  return input;
}

/// Turns the large initializers into inputs. ONNX Runtime reads an input in place, and would copy an initializer.
Arrays detach_weights(onnx::GraphProto& graph, const std::filesystem::path& path) {
  Arrays weights;
  google::protobuf::RepeatedPtrField<onnx::TensorProto> kept;
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) {
    Array array{static_cast<Element>(tensor.data_type()), {tensor.dims().begin(), tensor.dims().end()}};
    const int width = bytes_of(array.element);
    const bool is_raw = tensor.has_raw_data() && width != 0;
    const auto size = std::ssize(tensor.raw_data());
    if (is_raw && (size % width != 0 || size / width != elements_of(array.shape))) {
      refuse("'{}' is damaged: tensor '{}' is {} {} but has {} bytes; export it again", path.string(), tensor.name(),
             text_of(array.shape), name_of(array.element), size);
    }
    if (!is_raw || is_small(tensor)) {
      kept.Add(std::move(tensor));
      continue;
    }
    array.bytes = std::move(*tensor.mutable_raw_data());
    declare_input(graph, tensor.name(), array);
    weights.emplace(tensor.name(), std::move(array));
  }
  graph.mutable_initializer()->Swap(&kept);
  return weights;
}

}  // namespace

void declare_input(onnx::GraphProto& graph, const std::string& name, const Array& array) {
  onnx::ValueInfoProto& input = *graph.add_input();
  input.set_name(name);
  onnx::TypeProto::Tensor& type = *input.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(array.element));
  for (const std::int64_t extent : array.shape) type.mutable_shape()->add_dim()->set_dim_value(extent);
}

onnx::TensorProto& add_initializer(onnx::GraphProto& graph, const std::string& name, const Array& array) {
  onnx::TensorProto& tensor = *graph.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(static_cast<int>(array.element));
  for (const std::int64_t extent : array.shape) tensor.add_dims(extent);
  tensor.set_raw_data(array.bytes);
  return tensor;
}

bool is_small(const onnx::TensorProto& tensor) {
  constexpr std::int64_t kLargestMatrix = 256;
  constexpr std::int64_t kLongestVector = 1 << 20;  // a scale for each word of a large vocabulary
  const std::int64_t count = elements_of({tensor.dims().begin(), tensor.dims().end()});
  const bool is_vector = std::ranges::count(tensor.dims(), count) > 0;
  return count <= (is_vector ? kLongestVector : kLargestMatrix);
}

Model load_model(const std::filesystem::path& path) {
  Model model{.path = path, .skeleton = std::make_shared<onnx::ModelProto>(read_model_file(path))};
  normalize(*model.skeleton, path);
  resolve_external_data(model);
  densify(*model.skeleton->mutable_graph(), path);
  for (const auto& input : model.skeleton->graph().input()) {
    if (input.type().has_tensor_type()) model.inputs.push_back(input_of(input));
  }
  for (const auto& output : model.skeleton->graph().output()) {
    model.outputs.push_back(output.name());
    if (output.has_type() && !output.type().has_tensor_type()) model.container_outputs.insert(output.name());
  }
  model.weights = detach_weights(*model.skeleton->mutable_graph(), path);
  return model;
}

Model blank_model(const std::vector<std::string>& inputs) {
  Model model{.path = "model.onnx", .skeleton = std::make_shared<onnx::ModelProto>()};
  for (const std::string& name : inputs) declare_input(*model.skeleton->mutable_graph(), name, {Element::f32});
  normalize(*model.skeleton, model.path);
  return model;
}

void adopt(Model& model, Skeleton skeleton) {
  const std::unordered_set<std::string> needed = prune(*skeleton->mutable_graph());
  discard_if(*skeleton->mutable_graph()->mutable_input(), [&](const auto& input) {
    return !needed.contains(input.name()) && model.weights.erase(input.name()) != 0;
  });
  model.skeleton = std::move(skeleton);
}

std::vector<std::filesystem::path> files_of(const Model& model) {
  std::vector<std::filesystem::path> files{model.path};
  files.insert(files.end(), model.external_files.begin(), model.external_files.end());
  return files;
}

}  // namespace qtune::importer
