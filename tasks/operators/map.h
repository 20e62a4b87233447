// map: one formula at each point of some nested loops. It covers all that is no product, attention or pooling.
#pragma once

#include "tasks/formula/formula.h"
#include "tasks/operator.h"

namespace qtune {

inline constexpr std::size_t kMostMapLoops = 8;

/// It has no run-time sizes, and no operand takes strides.
struct Map {
  std::vector<std::int64_t> shape;  // the loops' extents, the outermost first. Only a sole loop may begin it with 1.
  formula::Formula formula;
};

const Operator& map_operator();
Workload workload_of(const Map& map);
Map map_of(const Workload& workload);

}  // namespace qtune
