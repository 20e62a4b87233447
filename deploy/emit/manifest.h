// manifest.json, and the binaries that it names. docs/guides/build.md has the format.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "deploy/emit/build.h"

namespace qtune::aot {

inline constexpr const char* kManifest = "manifest.json";
inline constexpr const char* kBinaries = "binaries";

std::string manifest_of(const Build& build);

/// Contents by their paths in the manifest.
std::map<std::string, std::string> binary_files_of(const Build& build);

/// Whether tune build wrote this text, in whichever version, with --whole or without.
bool is_manifest(const std::string& text);

/// As the manifest has it: with no plans and no binaries. Throws std::invalid_argument.
Build read_manifest(const std::filesystem::path& folder);

/// Ready to run, with no compiler. Throws std::invalid_argument if a file is damaged, or if a template has changed,
/// since today's launches may not fit an earlier binary.
Build read_build(const std::filesystem::path& folder, const Registry& registry);

}  // namespace qtune::aot
