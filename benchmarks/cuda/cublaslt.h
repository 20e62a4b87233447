#pragma once

#include <string>

#include "benchmarks/peer.h"
#include "runtime/cuda/cuda_backend.h"

namespace qtune::bench {

/// The fastest of its heuristics' candidates, in the TN layout. It takes s8 operands with no zero point or bias, so
/// it computes less than the task: the bare product as s32, or with one scale as s8 where the task's output has 8
/// bits. `folder` may be empty. Throws std::runtime_error if the library does not load.
Peer cublaslt(CudaBackend& backend, const std::string& folder);

}  // namespace qtune::bench
