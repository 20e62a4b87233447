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

/// A C file, by its path under deploy/, with all that it includes from there. The files are written under the name
/// "kernels", which becomes `name`. All else in them is static, so builds can be linked together.
std::string fixed_part(std::string_view path, const std::string& name);

/// The banner, and the include of the build's header.
std::string start_of_source(const std::string& name);

/// A static array of little-endian words that holds the bytes, and a zero after them.
std::string array_of(const std::string& name, std::string bytes);

/// The C files of deploy/, as they were when qtune was built.
std::span<const SourceFile> embedded_c_files();

}  // namespace qtune::aot
