// Another library's way to compute a task, at its best: weights packed beforehand, in the types that it likes.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime/backend.h"
#include "tuner/measure/problem.h"

namespace qtune::bench {

struct Contestant {
  Stopwatch total_us;  // of one inference on each copy of the weights
  double wrong_share;  // of its outputs
};

struct Peer {
  std::string name;
  std::string version;

  /// Gives nothing for a workload that the library cannot compute.
  std::function<std::optional<Contestant>(const Problem& problem, int copies)> enter;
};

/// The same numbers with other 8-bit types: each operand that changes type moves by 128 with its zero point. Float
/// and s32 outputs stay as they are. The weights become [N][K] or [K][N] as asked.
Problem recast(const Problem& problem, Type a, Type w, Type out_8bit, WeightLayout layout);

/// A peer may round in another order, so an output is wrong only past one 8-bit step, or 1e-4 of the largest float.
double wrong_share(const Problem& problem, const Bytes& actual);

}  // namespace qtune::bench
