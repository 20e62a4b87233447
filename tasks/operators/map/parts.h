// The parts of map's Operator that have files of their own.
#pragma once

#include "tasks/operators/map/analysis.h"

namespace qtune::maps {

Bytes reference(const MapAnalysis& map, const Operands& operands);

/// How many different results a few points of the map's first rows have.
std::size_t variety_of(const MapAnalysis& map, const Operands& operands);

Map awkward(Random& random, const Awkwardness& awkwardness);

}  // namespace qtune::maps
