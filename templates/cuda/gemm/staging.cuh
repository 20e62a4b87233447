// Sums leave a block through shared memory. A lane holds pairs of columns, which would make 2-byte stores; after the
// exchange it holds a run that fills 16 bytes, and the slices of K have been added up on the way.
//
// A pass moves kPassFragments fragments' rows of every warp. The buffer is [kWarpsK][kPassRows][kStagedN] sums, where
// each warp's columns are padded to a power of two, as the swizzle needs.
#pragma once

#include "templates/cuda/gemm/tile.cuh"

namespace qtune {

constexpr int kWarpPassRows = 8 * kPassFragments;
constexpr int kPassRows = kWarpsM * kWarpPassRows;
constexpr int kStagedWarpN = kStagedN / kWarpsN;

/// A conflict-free access has 8 chunks in 8 different groups of banks. Their indices differ in three bits:
///
///   a write                        bit 0 and the two lowest bits of the row, which are any neighbours from 2 to 7
///   the same with kWeightLines     bits 0 and 1, and the lowest bit of the row
///   a read of 4, 8 or 16 columns   bits 0 to 2, 1 to 3, or 2 to 4
///
/// Xoring 7, 5, 6, 4 and 2 into the index for its bits 3 to 7 makes each such triple independent. The map is linear,
/// so the offset of a sum of indices without common bits is the xor of their offsets.
__device__ constexpr u32 staging_offset(u32 index) {
  const auto bit = [=](int position) { return index >> (position + 2) & 1; };
  return 4 * index ^ 16 * (7 * bit(3) ^ 5 * bit(4) ^ 6 * bit(5) ^ 4 * bit(6) ^ 2 * bit(7));
}

/// The address of the sum at `lane_offset`'s index plus a constant one. Only the part of the constant that the
/// swizzle can reach needs an xor: the rest is an immediate.
__device__ inline u32 staging_address(u32 lane_offset, u32 constant_index) {
  const u32 offset = staging_offset(constant_index);
  return shared_base() + (lane_offset ^ offset % 128) + offset / 128 * 128;
}

__device__ inline void write_pass(const Sums& sums, const Lane& lane, int pass) {
  const u32 row = lane.slice * kPassRows + lane.warp_m * kWarpPassRows + lane.row();
  const u32 offset = staging_offset(row * kStagedN + lane.warp_n * kStagedWarpN + lane.column());
#pragma unroll
  for (int m = 0; m < kFragmentsM; ++m) {
    if (m / kPassFragments != pass) continue;
#pragma unroll
    for (int n = 0; n < kFragmentsN; n += kWeightLines ? 2 : 1) {
      const u32 address = staging_address(offset, m % kPassFragments * 8 * kStagedN + 8 * n);
      if constexpr (kWeightLines) {
        store_shared(address, Chunk{{sums[m][n][0], sums[m][n + 1][0], sums[m][n][1], sums[m][n + 1][1]}});
      } else {
        store_shared(address, sums[m][n][0], sums[m][n][1]);
      }
    }
  }
}

template <int kCount>
__device__ inline void read_run(u32 row, u32 column, u32 (&run)[kCount]) {
  const u32 offset = staging_offset(row * kStagedN + column);
#pragma unroll
  for (int slice = 0; slice < kWarpsK; ++slice) {
#pragma unroll
    for (int first = 0; first < kCount; first += 4) {
      const Chunk chunk = load_shared(staging_address(offset, slice * kPassRows * kStagedN + first));
#pragma unroll
      for (int i = 0; i < 4; ++i) run[first + i] += chunk.word[i];
    }
  }
}

/// The loops over passes and rows stay rolled, so that the epilogue is compiled, and fetched, once.
template <class Output>
__device__ inline void store_tile(const Sums& sums, const Lane& lane, const Block& block, Output& output) {
  constexpr int kRunsPerRow = kStagedN / Output::kCount;
  static_assert(kThreads % kRunsPerRow == 0, "a thread keeps its columns");
  constexpr int kRowsAtOnce = kThreads / kRunsPerRow;
  // In NCHW it is rows that are neighbours in memory. Whole sectors there are worth a two-way bank conflict here.
  const u32 first_row = Output::kAlongRows ? threadIdx.x % kRowsAtOnce : threadIdx.x / kRunsPerRow;
  const u32 column = (Output::kAlongRows ? threadIdx.x / kRowsAtOnce : threadIdx.x % kRunsPerRow) * Output::kCount;
  const bool is_padding = column % kStagedWarpN >= kWarpN;

#pragma unroll 1
  for (int pass = 0; pass < kFragmentsM / kPassFragments; ++pass) {
    __syncthreads();  // the last stage, or the last pass, has been read
    if (pass == 0) output.publish();
    write_pass(sums, lane, pass);
    __syncthreads();
    if (is_padding) continue;
    if (pass == 0) output.select(column / kStagedWarpN * kWarpN + column % kStagedWarpN);
#pragma unroll 1
    for (u32 row = first_row; row < kPassRows; row += kRowsAtOnce) {
      u32 run[Output::kCount] = {};
      read_run(row, column, run);
      output.store(block.first_row + (row / kWarpPassRows * kWarpM + pass * kWarpPassRows + row % kWarpPassRows), run);
    }
  }
}

}  // namespace qtune
