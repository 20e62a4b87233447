// The folder that a build is written to. It may hold an earlier build, and files of the user's.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/destination.h"
#include "deploy/emit/build.h"

namespace qtune::aot {

/// Throws std::invalid_argument if a build of this name cannot be written there, or would replace a file that no
/// build wrote or that is `in_use`. Changes nothing.
void check_folder(const std::filesystem::path& folder, const std::string& name, const Paths& in_use);

/// The same for the weights file that a whole model has besides.
void check_weights_destination(const std::filesystem::path& file, const Paths& in_use);

struct BuildFile {
  std::string path;                     // in the folder
  std::vector<std::string_view> parts;  // of its content
};

/// All files are written aside before any is renamed into place, so a failure leaves the folder as it was. The manifest
/// must be the last, so that all which it names is there before it. Binaries that the earlier manifest lists and the
/// new one does not are removed, and nothing else is.
void write_files(const std::vector<BuildFile>& files, const std::filesystem::path& folder, const Paths& in_use);

/// Checks the folder, and writes the build's files so.
void write_build(const Build& build, const std::filesystem::path& folder, const Paths& in_use);

/// What reading the build in that folder reads: its manifest, and the binaries that the manifest lists.
Paths files_of_build(const std::filesystem::path& folder);

}  // namespace qtune::aot
