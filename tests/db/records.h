// Invented measurements of one task on a T4.
#pragma once

#include "db/measurement.h"
#include "tasks/operators/product.h"
#include "templates/registry.h"

namespace qtune::test {

inline const Workload kWorkload = workload_of({.shape = Dense{128, 768, 768}});
inline const Device kT4{.target = Target::cuda, .model = "Tesla T4", .sm = 75, .units = 40};
inline const std::string kCompiler = "nvrtc 12.9";

/// The default with another split_k, which therefore names the schedule. 1 is the default itself.
inline Schedule split(int split_k) {
  Schedule schedule = built_in_registry().default_schedule(kWorkload, kT4);
  schedule.config["split_k"] = split_k;
  if (split_k > 3) schedule.config["tile_k"] = 128;  // the default has only three tiles of K
  return schedule;
}

inline Measurement timed(int split_k, double time_us) {
  return {split(split_k),
          built_in_registry().find_template("dense_mma")->version,
          kCompiler,
          split_k == 1,
          {.time_us = time_us}};
}

inline Measurement failed(int split_k, Status status) {
  Measurement row = timed(split_k, 0);
  row.outcome.status = status;
  return row;
}

}  // namespace qtune::test
