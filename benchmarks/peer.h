// Another library's way to compute a task, at its best: weights packed beforehand, in the types that it likes.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime/backend.h"
#include "tasks/operators/product.h"

namespace qtune::bench {

/// Operands, with the output that the reference gives for them.
struct PeerProblem {
  Product product;
  Operands operands;
  Bytes expected;
};

struct Contestant {
  std::function<void()> work;  // launches one inference on each copy of the weights
  double wrong_share;          // of its outputs
};

struct Peer {
  std::string column;  // of the table; peers that share one are represented by the best of them at each task
  std::string version;

  /// Gives nothing for a workload that the library cannot compute.
  std::function<std::optional<Contestant>(const PeerProblem& problem, int copies)> enter;
};

/// A library, before it is loaded.
struct PeerSource {
  std::string library;

  /// Gives nothing for a device that the peer does not suit. `folders` is what --cuda-libraries named, or empty.
  std::function<std::optional<Peer>(Backend& backend, const std::string& folders)> open;
};

/// The same numbers with other 8-bit types: each operand that changes type moves by 128 with its zero point. Float
/// and s32 outputs stay as they are. The weights become [N][K] or [K][N] as asked. The product has no clamp.
PeerProblem recast(const PeerProblem& problem, Type a, Type w, Type out_8bit, WeightLayout layout);

/// A peer may round in another order, so an output is wrong only past one 8-bit step, or 1e-4 of the largest float.
double wrong_share(const PeerProblem& problem, const Bytes& actual);

}  // namespace qtune::bench
