// On x86 both libraries are fastest with u8 activations, so they get those whatever the task has.
#pragma once

#include "benchmarks/peer.h"

namespace qtune::bench {

/// The forms that the peers are set up for here: BERT's.
inline bool is_plain(const Workload& workload) {
  return workload.constant_weights && workload.out != Type::f16 &&
         workload.epilogue == Epilogue{.bias_f32 = workload.epilogue.bias_f32};
}

/// Capped to the device's instruction set. Without VNNI its sums saturate.
Peer onednn(Backend& backend);

/// With s8 weights its sums saturate too without VNNI; with u8 weights it is exact. It cannot be capped.
Peer onnxruntime(Backend& backend, Type weights);

}  // namespace qtune::bench
