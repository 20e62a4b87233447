// From a skeleton and a model's weights back to ONNX's own form.
#pragma once

#include "base/destination.h"
#include "formats/onnx/model.h"

namespace qtune::importer {

/// That skeleton, with the weights that it reads. External data stays where it is, in the model's `data_folder`.
std::string serialize(const Model& model, const Skeleton& skeleton);

/// Before any long work: throws as a Destination does, unless save_model() may write all that it might to `path`.
/// Returns those files.
Paths check_model_destination(const Model& model, const std::filesystem::path& path, const Paths& in_use);

/// Writes the model to `path`, and any external data to `path`.data. The weights go there too, if the file would be too
/// large with them. Whenever this fails or is killed, `path` holds the old model or the new, each with its own data.
void save_model(const Model& model, const Skeleton& skeleton, const std::filesystem::path& path, const Paths& in_use);

}  // namespace qtune::importer
