#include "formats/onnx/external_data.h"

#include <algorithm>
#include <fstream>

#include "base/message.h"
#include "base/parse.h"

namespace qtune {
namespace {

namespace fs = std::filesystem;

DataLocation location_of(const onnx::TensorProto& tensor, const fs::path& model) {
  const auto count_of = [&](const std::string& digits) {
    const auto count = text::parse_integer<std::uintmax_t>(digits);
    if (!count)
      refuse("'{}' is damaged: '{}' is no place in an external file; export it again", model.string(), digits);
    return *count;
  };
  const auto elements = static_cast<std::uintmax_t>(elements_of({tensor.dims().begin(), tensor.dims().end()}));
  DataLocation location{.length = elements * bytes_of(static_cast<Element>(tensor.data_type()))};
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") location.file = entry.value();
    if (entry.key() == "offset") location.offset = count_of(entry.value());
    if (entry.key() == "length") location.length = count_of(entry.value());
  }
  return location;
}

bool leaves_folder(const fs::path& relative) {
  return relative.empty() || relative.is_absolute() || *relative.lexically_normal().begin() == "..";
}

/// The name of an external file within the folder of `found`, once links are followed. The first file settles that
/// folder: it is the one that the model's name is in, or the one that the model itself is in. Those differ in Hugging
/// Face's cache, where a model and its data are both links into one folder of blobs.
fs::path find_file(const std::string& file, const fs::path& model, ExternalFiles& found) {
  const fs::path named_folder = fs::weakly_canonical(fs::absolute(model).parent_path());
  std::error_code error;
  const fs::path real = fs::weakly_canonical(named_folder / file, error);
  if (found.files.empty() && leaves_folder(real.lexically_relative(named_folder))) {
    found.folder = fs::canonical(model).parent_path();
  }
  fs::path relative = real.lexically_relative(found.folder);
  if (leaves_folder(file) || leaves_folder(relative)) {
    refuse("'{}' has external data in '{}', outside its folder; save the model with its data beside it", model.string(),
           file);
  }
  return relative;
}

void resolve(onnx::TensorProto& tensor, bool is_wanted_whole, const fs::path& model, ExternalFiles& found) {
  const std::string name = model.string();
  if (std::ranges::any_of(tensor.dims(), [](std::int64_t extent) { return extent < 0; })) {
    refuse("'{}' is damaged: tensor '{}' has a negative extent; export it again", name, tensor.name());
  }
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;

  const DataLocation location = location_of(tensor, model);
  const fs::path file = find_file(location.file, model, found);
  std::error_code error;
  const std::uintmax_t size = fs::file_size(found.folder / file, error);
  if (error)
    refuse("'{}' lacks its external data '{}': {}; put it beside the model", name, location.file, error.message());
  if (location.offset > size || location.length > size - location.offset) {
    refuse("the external data '{}' of '{}' is truncated; copy or download it again", location.file, name);
  }
  found.files.insert(found.folder / file);
  point_at(tensor, {file, location.offset, location.length});
  if (!is_wanted_whole && !is_small({tensor.dims().begin(), tensor.dims().end()}))
    return;  // ONNX Runtime maps it, if the probe needs it

  tensor.set_raw_data(read_external(tensor, found.folder, model));
  tensor.clear_external_data();
  tensor.clear_data_location();
}

}  // namespace

ExternalFiles resolve_external_data(onnx::GraphProto& graph, const fs::path& model) {
  ExternalFiles found{fs::weakly_canonical(fs::absolute(model).parent_path())};
  for (onnx::SparseTensorProto& sparse : *graph.mutable_sparse_initializer()) {
    for (onnx::TensorProto* part : {sparse.mutable_values(), sparse.mutable_indices()})
      resolve(*part, /*is_wanted_whole=*/true, model, found);
  }
  for_each_tensor(graph, [&](onnx::TensorProto& tensor) { resolve(tensor, /*is_wanted_whole=*/false, model, found); });
  return found;
}

std::string read_external(const onnx::TensorProto& tensor, const fs::path& folder, const fs::path& model) {
  const DataLocation location = location_of(tensor, model);
  std::string bytes(location.length, '\0');
  std::ifstream stream(folder / location.file, std::ios::binary);
  if (stream.seekg(static_cast<std::streamoff>(location.offset)).read(bytes.data(), std::ssize(bytes))) return bytes;
  refuse("cannot read the external data '{}' of '{}'; check its permissions", location.file, model.string());
}

void point_at(onnx::TensorProto& tensor, const DataLocation& location) {
  tensor.clear_raw_data();
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  tensor.clear_external_data();
  for (const auto& [key, value] : {std::pair{"location", location.file},
                                   {"offset", std::to_string(location.offset)},
                                   {"length", std::to_string(location.length)}}) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
}

void for_each_tensor(onnx::GraphProto& graph, const std::function<void(onnx::TensorProto&)>& visit) {
  const auto visit_sparse = [&](onnx::SparseTensorProto& tensor) {
    visit(*tensor.mutable_values());
    visit(*tensor.mutable_indices());
  };
  std::ranges::for_each(*graph.mutable_initializer(), visit);
  std::ranges::for_each(*graph.mutable_sparse_initializer(), visit_sparse);
  for (auto& node : *graph.mutable_node()) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) visit(*attribute.mutable_t());
      if (attribute.has_sparse_tensor()) visit_sparse(*attribute.mutable_sparse_tensor());
      if (attribute.has_g()) for_each_tensor(*attribute.mutable_g(), visit);
      std::ranges::for_each(*attribute.mutable_tensors(), visit);
    }
  }
}

}  // namespace qtune
