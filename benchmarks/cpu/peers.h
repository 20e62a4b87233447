// On x86 both libraries are fastest with u8 activations, so they get those whatever the task has.
#pragma once

#include <algorithm>

#include "benchmarks/peer.h"

namespace qtune::bench {

/// The forms that the peers are set up for here: a bias at most, and no transposed or broadcast operand.
inline bool is_plain(const Product& product) {
  const auto* const batched = std::get_if<BatchMatmul>(&product.shape);
  if (batched != nullptr && *batched != BatchMatmul{batched->batch, batched->heads, batched->m, batched->n, batched->k})
    return false;
  const auto* const conv = std::get_if<Convolution>(&product.shape);
  if (conv != nullptr && (conv->transposed || product.layout != Layout::nhwc)) return false;
  if (product.epilogue.has(steps::kBiasI32) && product.out == Type::s32) return false;
  const auto is_bias = [](const Step* step) { return step->stage == Stage::sum || step->stage == Stage::bias; };
  return product.constant_weights == (batched == nullptr) && product.out != Type::f16 &&
         std::ranges::all_of(product.epilogue.steps, is_bias);
}

/// Capped to the device's instruction set. Without VNNI its sums saturate.
Peer onednn(Backend& backend);

/// With s8 weights its sums saturate too without VNNI; with u8 weights it is exact. It cannot be capped.
Peer onnxruntime(Backend& backend, Type weights);

}  // namespace qtune::bench
