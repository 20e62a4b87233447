// The packed layout "cuda.nk128.v1", which no tile knob changes: kN rows of kPackedK bytes, each padded with zeros
// to a multiple of 128, and then each row's sum as 32 bits.
#pragma once

#include "templates/cuda/gemm/ptx.cuh"

namespace qtune {

__device__ inline u32* weight_sums(const Arguments& args) {
  return reinterpret_cast<u32*>(static_cast<u8*>(args.packed) + s64{kN} * kPackedK);
}

/// A block packs 32 rows, one for each lane, so that [K][N] weights are read in whole sectors. Its warps share out
/// the chunks of a row.
__device__ inline void pack_weights(const Arguments& args) {
  constexpr int kWarps = kPackThreads / 32;
  __shared__ u32 partial_sums[kWarps][32];
  const u32 lane = threadIdx.x % 32;
  const u32 warp = threadIdx.x / 32;
  const s64 row = s64{blockIdx.x} * 32 + lane;

  u32 sum = 0;
#pragma unroll 1
  for (s64 k = 16 * warp; k < kPackedK && row < kN; k += 16 * kWarps) {
    const u8* const from = static_cast<const u8*>(args.w) + row * kWStrideN + k * kWStrideK;
    Chunk chunk{};
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const u8 byte = k + i < kK ? from[i * s64{kWStrideK}] : 0;
      chunk.word[i / 4] |= u32{byte} << (8 * (i % 4));
      sum += static_cast<WType>(byte);
    }
    *reinterpret_cast<Chunk*>(static_cast<u8*>(args.packed) + row * kPackedK + k) = chunk;
  }

  partial_sums[warp][lane] = sum;
  __syncthreads();
  if (warp != 0 || row >= kN) return;
  for (int other = 1; other < kWarps; ++other) sum += partial_sums[other][lane];
  weight_sums(args)[row] = sum;
}

}  // namespace qtune
