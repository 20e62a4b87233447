// The views that other programs read. docs/reference/queries.md describes them; a released column is never taken away.
#pragma once

#include <string>

namespace qtune {

/// A script that makes them, or replaces those of an earlier version.
std::string create_views(bool temporary);

}  // namespace qtune
