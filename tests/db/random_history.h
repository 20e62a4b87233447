// A history of every kind of row, with many ties.
#pragma once

#include <random>

#include "db/history.h"
#include "tasks/operators/product.h"
#include "tests/db/records.h"

namespace qtune::test {

inline const std::vector<Task> kTwoTasks{{kWorkload, 2, {"=1+1", "<b>'\"\n"}},
                                         {workload_of({.shape = Dense{128, 768, 1536}})}};

inline void add_random_run(History& history, std::mt19937& random) {
  const RunId run = history.add_run({.device = kT4, .tasks = kTwoTasks, .source = "m.onnx", .compiler = kCompiler});
  const auto draw = [&](int split_k, bool is_stale) {
    constexpr std::array kFailures{Status::wrong, Status::timeout, Status::compile_error, Status::crash};
    const Status status = kFailures[random() % 4];
    Measurement row =
        random() % 12 == 0 ? failed(split_k, status) : timed(split_k, static_cast<double>(8 + random() % 4) / 3);
    if (!row.ok()) row.outcome.message = random() % 2 == 0 ? "ended with status 1" : "ended by signal 11 (";
    if (is_stale) row.template_version = "0-old";
    return row;
  };
  constexpr std::array kSplits{1, 2, 3, 6};
  for (auto steps = random() % 8; steps > 0; --steps) {
    const Workload& workload = kTwoTasks[random() % 2].workload;
    const bool is_stale = random() % 4 == 0;
    if (random() % 3 != 0) {
      history.add_trial(run, workload, draw(kSplits[random() % 4], is_stale));
      continue;
    }
    std::vector<Measurement> finalists;
    for (const int split_k : kSplits) {
      if (random() % 3 != 0) finalists.push_back(draw(split_k, is_stale));
    }
    history.add_final(run, workload, finalists);
  }
}

}  // namespace qtune::test
