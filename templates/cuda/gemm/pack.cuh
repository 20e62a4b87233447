// Packed weights, which no tile knob changes: [product][kN] rows of kPackedK bytes, and then each row's
// sum(w - w_zero) as 32 bits. Wherever a row has no weight it holds its zero point, so whatever meets that adds
// nothing.
#pragma once

#include "templates/cuda/epilogue.cuh"

namespace qtune {

__device__ inline u8* packed_row(const Arguments& args, s64 product, s32 column) {
  return static_cast<u8*>(args.packed) + (product * kN + column) * kPackedK;
}

template <class Product>
__device__ inline u32* weight_sums(const Arguments& args, const Product& product) {
  return reinterpret_cast<u32*>(packed_row(args, Product::count(args), 0)) + s64{product.index} * kN;
}

/// A column past the last stands for the last. Where `w` is not packed the core has seen to sum(w), and what is left of
/// sum(w - w_zero) is -K w_zero.
template <class Product>
__device__ inline RawColumn column_of(const Arguments& args, const Product& product, s32 column) {
  column = min(column, columns_of(args) - 1);
  const s32 channel = product.first_channel() + column;
  if (!kAZero) return load_column(args, channel, 0u);
  return load_column(args, channel,
                     kPacked ? weight_sums(args, product)[column] : -product.depth() * weight_zero(args, channel));
}

/// An element of a dense workload's weights, or null past the end of K.
__device__ inline const WType* matrix_weight(const Arguments& args, u32 column, u32 k) {
  if (k >= kK) return nullptr;
  return args.w + (kWeightsKN ? k * kN + column : column * kK + k);
}

/// A block packs 32 rows, one for each lane, so that [K][N] weights are read in whole sectors. Its warps share out
/// the chunks of a row.
template <class Product>
__device__ inline void pack_weights(const Arguments& args) {
  constexpr int kWarps = kPackThreads / 32;
  __shared__ u32 partial_sums[kWarps][32];
  const u32 lane = threadIdx.x % 32;
  const u32 warp = threadIdx.x / 32;
  const Product product{args, blockIdx.x % Product::count(args)};
  const s32 column = blockIdx.x / Product::count(args) * 32 + lane;
  const WType zero = weight_zero(args, product.first_channel() + min(column, kN - 1));

  u32 sum = 0;
#pragma unroll 1
  for (u32 k = 16 * warp; k < kPackedK && column < kN; k += 16 * kWarps) {
    Chunk chunk{};
#pragma unroll 1
    for (int first = 0; first < 16; first += 4) {
      u32 word = 0;
#pragma unroll(kConstantWeights ? 1 : 4)  // what runs once should rather compile fast
      for (int i = 0; i < 4; ++i) {
        const WType* const from = product.weight(column, k + first + i);
        const WType weight = from == nullptr ? zero : *from;
        word |= u32{static_cast<u8>(weight)} << (8 * i);
        sum += weight - zero;
      }
      push(chunk, word);
    }
    *reinterpret_cast<Chunk*>(packed_row(args, product.index, column) + k) = chunk;
  }

  partial_sums[warp][lane] = sum;
  __syncthreads();
  if (warp != 0 || column >= kN) return;
  for (int other = 1; other < kWarps; ++other) sum += partial_sums[other][lane];
  weight_sums(args, product)[column] = sum;
}

}  // namespace qtune
