// From a graph back to ONNX's own form.
#pragma once

#include "base/destination.h"
#include "graph/model.h"

namespace qtune {

/// Without what no output needs. External data stays where it is, in the graph's `data_folder`.
std::string serialize(const Model& model);

/// Before any long work: throws as a Destination does, unless save_model() may write all that it might to `path`.
/// Returns those files.
Paths check_model_destination(const Model& model, const std::filesystem::path& path, const Paths& in_use);

/// Writes the model to `path`, and any external data to `path`.data. The weights go there too, if the file would be too
/// large with them. Whenever this fails or is killed, `path` holds the old model or the new, each with its own data.
void save_model(const Model& model, const std::filesystem::path& path, const Paths& in_use);

}  // namespace qtune
