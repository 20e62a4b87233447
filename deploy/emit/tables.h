#pragma once

#include <string>

#include "deploy/emit/build.h"

namespace qtune::aot {

/// A build as the tables that the launcher's tables.h declares.
std::string tables_of(const Build& build);

}  // namespace qtune::aot
