// A map's formula as the function compute_row. terms.inc shows one, and says what each target supplies for it.
#pragma once

#include <string>

#include "templates/map/passes.h"
#include "templates/program.h"

namespace qtune {

/// Raise this when the generated code changes.
inline constexpr int kMapCodeRevision = 1;

/// Rows are numbered in the order of the loops. If the lanes lie along an outer loop, one Row has `style.lanes` rows.
std::string map_code(const MapAnalysis& map, const MapStyle& style);

/// The constants that terms.inc reads.
void add_map_constants(const MapAnalysis& map, Constants& constants);

}  // namespace qtune
