// What a kernel does in each pass over a map's row. tasks/operators/map/analysis.h has the terms.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tasks/operators/map/analysis.h"

namespace qtune {

/// Which values a pass keeps for later ones, which would otherwise compute them again.
enum class Keeping {
  nothing,
  costly,           // those that take longer than a store and a load
  all,              // that are needed again
  all_loads_first,  // and a first pass does only the loads of all others, so that their latencies overlap
};

/// How a target spreads a map over its hardware, as far as the generated code depends on that.
struct MapStyle {
  Keeping keeping = Keeping::nothing;
  std::optional<int> lane_loop;  // along which the lanes of a vector lie, if a Real is one
  int lanes = 1;
};

struct MapPass {
  int stage = 0;
  std::vector<formula::ValueId> recalled;    // from earlier passes
  std::vector<formula::ValueId> computed;    // in ascending order
  std::vector<formula::ValueId> kept;        // of those, for later passes
  std::vector<formula::ValueId> reductions;  // that it finishes
  std::vector<int> stores;
  bool raises_fault = false;
};

/// Values that do not vary in a row, and their stores, are in no pass.
std::vector<MapPass> passes_of(const MapAnalysis& map, const MapStyle& style);

/// The most values that are kept at once between two passes.
int most_kept_at_once(const std::vector<MapPass>& passes);

/// Whether each element needs an address of its own. If not, neighbours lie a fixed stride apart.
bool is_gathered(const MapAnalysis& map, const formula::Address& address, const MapStyle& style);

/// Roughly the instructions that one Real of the value takes, its inputs aside.
int cost_of(const MapAnalysis& map, formula::ValueId id, const MapStyle& style);

/// The same of loading or storing one.
int cost_of_access(const MapAnalysis& map, const formula::Address& address, Type type, const MapStyle& style);

/// The same of all that the passes do at a point.
int cost_of_point(const MapAnalysis& map, const std::vector<MapPass>& passes, const MapStyle& style);

}  // namespace qtune
