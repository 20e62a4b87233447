// What tune build --whole writes: the C runtime around an image, the weights, the image as a file, and the manifest.
#pragma once

#include <filesystem>
#include <span>

#include "base/destination.h"
#include "deploy/whole/link.h"
#include "deploy/whole/manifest.h"

namespace qtune::whole {

/// As a manifest lists them. They need not be compiled.
std::vector<ModelManifest::Kernel> kernels_of(const aot::Build& build);

/// Its model_hash is left for the caller.
ModelManifest manifest_of(std::span<const Recipe> recipes, const aot::Build& build, const Linked& linked);

/// As aot::check_folder, with the weights file too.
void check_model_folder(const std::filesystem::path& folder, const std::string& name, const Paths& in_use);

/// Checks the folder, and writes it as aot::write_files does.
void write_model(const ModelManifest& manifest, const Linked& linked, const std::filesystem::path& folder,
                 const Paths& in_use);

}  // namespace qtune::whole
