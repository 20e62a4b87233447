#pragma once

#include <vector>

#include "benchmarks/referee.h"

namespace qtune::bench {

/// A benchmark's `main`. Each task of the tasks files that it is given is one Google Benchmark, in which the
/// history's best kernel, the default and the peers take turns. A last table sums each file by node count. SIGINT and
/// SIGTERM end it early, with the table of what has been timed.
int run_suite(int argc, char** argv, Target target, const std::vector<PeerSource>& peers,
              const MeasurePeak& measure_peak = {});

}  // namespace qtune::bench
