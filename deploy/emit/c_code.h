// A build as C: the C files of deploy/launcher/ under the build's name, around its tables and binaries.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "deploy/emit/build.h"

namespace qtune::aot {

/// How both files start.
inline constexpr std::string_view kBanner = "/* Written by tune build, which replaces it. */\n";

std::string c_header_of(const Build& build);
std::string c_source_of(const Build& build);

/// Those files, as they were when qtune was built.
std::span<const SourceFile> embedded_c_files();

}  // namespace qtune::aot
