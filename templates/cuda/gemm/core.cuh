// The one GEMM: an operator supplies the loader of its activations, and the constants choose the rest. core.cpp
// lists the knobs and derives the resources; tile.cuh has the vocabulary. No block ever waits for another.
#pragma once

#include "templates/cuda/gemm/math.cuh"
#include "templates/cuda/gemm/outputs.cuh"
#include "templates/cuda/gemm/pipelines.cuh"
#include "templates/cuda/gemm/staging.cuh"

namespace qtune {

/// sums -= w_zero sum(a). It is linear, so each slice and split does it for its own part of K.
template <class Math>
__device__ inline void subtract_weight_zero(const Arguments& args, const Block& block, const Lane& lane,
                                            u32 (&row_sums)[kFragmentsM], Sums& sums) {
#pragma unroll
  for (u32& sum : row_sums) {
#pragma unroll
    for (int distance = 1; distance < Math::kLanesPerRow; distance *= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  }
  const s32 first_column = block.first_column + lane.warp_n * kWarpN + lane.column();
#pragma unroll
  for (int n = 0; n < 2 * kFragmentsN; ++n) {
    const u32 zero = weight_zero(args, first_column + n / 2 * 8 + n % 2);
#pragma unroll
    for (int m = 0; m < kFragmentsM; ++m) sums[m][n / 2][n % 2] -= zero * row_sums[m];
  }
}

template <class ALoader>
__device__ inline void gemm(const Arguments& args, const Block& block, const ALoader& a) {
  using Math = Choose<kTensorCores, MmaMath, Dp4aMath>;
  using Pipeline = Choose<kAsyncCopy, AsyncPipeline<ALoader, PackedLoader>, PrefetchPipeline<ALoader, PackedLoader>>;
  using Output = Choose<kSplitK == 1, FinalOutput, PartialOutput>;
  constexpr int kSteps = kSliceChunks / kStepChunks;

  Pipeline pipeline(a, PackedLoader(args.packed, block), block.k_tiles);
  Output output(args, block);
  const Lane lane;
  const Math math(lane);
  Sums sums = {};
  u32 row_sums[kFragmentsM] = {};

  // Fragments are read one step ahead, across tiles too, so a tile's last math covers the barrier's wake.
  u32 stage = pipeline.advance();
  auto fragments = math.load(stage, 0);
#pragma unroll 1
  for (int tile = 0; tile < block.k_tiles; ++tile) {
#pragma unroll
    for (int step = 1; step <= kSteps; ++step) {
      if (step == kSteps) stage = pipeline.advance();
      const auto next = math.load(stage, step % kSteps);
      Math::multiply(fragments, sums);
      if (kWZero != ZeroPoint::none) Math::add_rows(fragments, row_sums);
      fragments = next;
    }
  }

  if (kWZero != ZeroPoint::none) subtract_weight_zero<Math>(args, block, lane, row_sums, sums);
  store_tile(sums, lane, block, output);
}

}  // namespace qtune
