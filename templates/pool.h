// The host's description of pool.inc.
#pragma once

#include "tasks/operators/pool.h"
#include "templates/program.h"

namespace qtune {

/// The workload's and the knobs', but for kRun.
Constants pool_constants(const Pooling& pool, const Config& config);

Program pool_program(const Constants& constants, std::string_view kernel);

/// Whether the result depends on the order in which taps are taken.
inline bool is_ordered(const Pooling& pool) { return pool.kind != PoolKind::max && pool.a == Type::f32; }

/// Makes a template's function, which takes a Workload, of one that takes a Pooling.
auto of_pooling(auto function) {
  return [=](const Workload& workload, const auto&... others) { return function(pooling_of(workload), others...); };
}

}  // namespace qtune
