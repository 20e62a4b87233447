#include "formats/onnx/save.h"

#include <list>
#include <random>

#include "base/message.h"
#include "base/staged_file.h"
#include "formats/onnx/external_data.h"
#include "graph/passes/prune.h"

namespace qtune {
namespace {

namespace fs = std::filesystem;

std::string bytes_of(const onnx::ModelProto& proto, const Model& model) {
  if (proto.ByteSizeLong() > kMaxFileBytes) {
    refuse("'{}' grows past ONNX's limit of 2 GiB a file; save it with external data", model.path.string());
  }
  return proto.SerializeAsString();
}

/// A runtime looks for data beside the name by which it is given the model. That is the link, if the data has one too.
fs::path data_file_of(const Destination& file) {
  const fs::path beside_name = file.path().string() + ".data";
  const bool follows_link = fs::is_symlink(file.path()) && !fs::exists(fs::symlink_status(beside_name));
  return follows_link ? fs::path(file.target().string() + ".data") : beside_name;
}

Paths with(Paths paths, const fs::path& another) {
  paths.push_back(another);
  return paths;
}

std::vector<onnx::TensorProto*> external_tensors(onnx::ModelProto& proto) {
  const bool is_too_large = proto.ByteSizeLong() > kMaxFileBytes;
  std::vector<onnx::TensorProto*> tensors;
  for_each_tensor(*proto.mutable_graph(), [&](onnx::TensorProto& tensor) {
    const bool must_leave =
        is_too_large && tensor.has_raw_data() && !is_small({tensor.dims().begin(), tensor.dims().end()});
    if (must_leave || tensor.data_location() == onnx::TensorProto::EXTERNAL) tensors.push_back(&tensor);
  });
  return tensors;
}

/// A model and its data, staged.
struct Pair {
  Pair(const Destination& model_file, const Destination& data_file)
      : model(model_file), data(data_file), data_path(data_file.path()) {}

  StagedFile model;
  StagedFile data;
  fs::path data_path;
};

}  // namespace

std::string serialize(const Model& model) { return bytes_of(proto_of(pruned(model.graph), {}), model); }

Paths check_model_destination(const Model& model, const fs::path& path, const Paths& in_use) {
  const Destination file(path, in_use);
  if (model.files.size() == 1) return {path};
  return {path, Destination(data_file_of(file), with(in_use, path)).path()};
}

// Two files cannot be renamed at once, and the old model must never be left with the new data. So where there is old
// data, an interim pair goes first, whose data has a name of its own:
//
//   after renaming     OUT.onnx reads      OUT.onnx.data holds
//   the interim data   OUT.onnx.data       the old
//   the interim model  the interim data    the old
//   the data           the interim data    the new
//   the model          OUT.onnx.data       the new
void save_model(const Model& model, const fs::path& path, const Paths& in_use) {
  const Destination file(path, in_use);
  onnx::ModelProto proto = proto_of(pruned(model.graph), {});
  const std::vector<onnx::TensorProto*> tensors = external_tensors(proto);
  if (tensors.empty()) return write_output(file, bytes_of(proto, model));

  const fs::path data = data_file_of(file);
  const fs::path interim = data.parent_path() / text::format("qtune-{:08x}.data", std::random_device()());
  std::list<Pair> pairs;
  if (fs::exists(data)) {
    pairs.emplace_back(file, Destination(interim, in_use));
    fs::permissions(pairs.back().data.staged_path(), fs::status(data).permissions());
  }
  pairs.emplace_back(file, Destination(data, with(in_use, path)));

  std::vector<DataLocation> locations;
  std::uintmax_t offset = 0;
  for (onnx::TensorProto* tensor : tensors) {
    const std::string bytes = tensor->has_raw_data() ? std::move(*tensor->mutable_raw_data())
                                                     : read_external(*tensor, model.graph.data_folder, model.path);
    for (Pair& pair : pairs) pair.data.write(bytes);
    locations.push_back({"", offset, bytes.size()});
    offset += bytes.size();
  }
  for (Pair& pair : pairs) {
    for (std::size_t i = 0; i < tensors.size(); ++i)
      point_at(*tensors[i], {pair.data_path.filename(), locations[i].offset, locations[i].length});
    pair.model.write(bytes_of(proto, model));
    pair.model.finish();
    pair.data.finish();
  }
  for (Pair& pair : pairs) {
    pair.data.commit();
    pair.model.commit();
  }
  if (pairs.size() > 1) fs::remove(interim);
}

}  // namespace qtune
