#include "formats/onnx/load.h"

#include <utility>

#include "formats/onnx/external_data.h"
#include "formats/onnx/inference.h"
#include "formats/onnx/proto.h"

namespace qtune {

Model load_model(const std::filesystem::path& path) {
  onnx::ModelProto proto = read_model_file(path);
  normalize(proto, path);
  const ExternalFiles external = resolve_external_data(*proto.mutable_graph(), path);
  densify(*proto.mutable_graph(), path);

  Model model{.path = path, .files = {path}, .graph = graph_of(std::move(proto), path)};
  model.files.insert(model.files.end(), external.files.begin(), external.files.end());
  model.graph.data_folder = external.folder;
  model.graph = infer_types(std::move(model.graph));
  for (const Declaration& input : model.graph.scope().inputs) {
    if (input.element != Element::unknown) model.inputs.push_back(input);
  }
  for (const Declaration& output : model.graph.scope().outputs) {
    model.outputs.push_back(output.name);
    if (output.is_container) model.container_outputs.insert(output.name);
  }
  return model;
}

}  // namespace qtune
