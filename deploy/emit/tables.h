#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "deploy/emit/build.h"

namespace qtune::aot {

/// Each different binary of a build, once.
std::vector<const Binary*> binaries_of(const Build& build);

/// A build as the tables that c/types.c declares. They know a binary by its place in binaries_of.
std::string tables_of(const Build& build);

}  // namespace qtune::aot
