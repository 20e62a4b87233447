// A loader says where one operand's tiles come from; a pipeline's sink moves them. For each of the thread's chunks,
// `fetch` calls one of
//
//   sink.copy<kGrain>(i, from, count)   the first `count` bytes, then zeros; `from` and `count` are multiples of kGrain
//   sink.put(i, chunk)                  a chunk that the loader had to assemble itself
//
// and then moves on to the next tile along K.
#pragma once

#include "templates/cuda/gemm/tile.cuh"

namespace qtune {

/// Which chunks of a tile of kRows the calling thread moves: neighbouring threads take neighbouring chunks.
template <int kRows>
struct Share {
  static constexpr int kRowStep = kThreads / kRowChunks;
  static constexpr int kChunks = (kRows + kRowStep - 1) / kRowStep;

  __device__ static bool any() { return kRows >= kRowStep || row(0) < kRows; }
  __device__ static u32 row(int i) { return threadIdx.x / kRowChunks + i * kRowStep; }
  __device__ static u32 chunk() { return threadIdx.x % kRowChunks; }

  /// Whole periods of the swizzle are split off, so that they become an instruction's immediate.
  __device__ static u32 offset(int i) {
    const int rows = i * kRowStep;
    return stage_offset(row(0) + rows % 8, chunk()) + rows / 8 * 8 * kTileK;
  }
};

/// Up to 16 bytes at any address, then zeros. It is rolled up to stay small: it is the rare path.
__device__ inline Chunk gather(const u8* from, int count) {
  asm("" : "+l"(from));  // or NVVM gives this loop pointers of its own, which the main loop then has to advance
  Chunk chunk{};
#pragma unroll 1
  for (int first = 0; first < 16; first += 4) {
    u32 word = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first + i < count) word |= u32{__ldg(from + first + i)} << (8 * i);
    }
    chunk = {{chunk.word[1], chunk.word[2], chunk.word[3], word}};
  }
  return chunk;
}

/// Activations: `rows` rows of kK bytes, at any address and stride. Rows past the last repeat it, which needs no
/// predicate in the main loop; their sums are never stored.
class RowLoader : public Share<kTileM> {
 public:
  __device__ RowLoader(const void* base, s64 stride, s64 rows, const Block& block)
      : left_(kK - block.first_k - 16 * static_cast<s32>(chunk())),
        aligned_(kGrain > 1 && (reinterpret_cast<u64>(base) | stride) % kGrain == 0) {
    const u8* const first = static_cast<const u8*>(base) + block.first_row * stride + (kK - left_);
    const u32 last_row = min(rows - block.first_row, s64{kTileM}) - 1;
#pragma unroll
    for (int i = 0; i < kChunks; ++i) from_[i] = first + min(row(i), last_row) * stride;
  }

  template <class Sink>
  __device__ void fetch(Sink sink) {
    const s32 count = kK % kTileK == 0 ? 16 : left_;
    if (aligned_) {
#pragma unroll
      for (int i = 0; i < kChunks; ++i) sink.template copy<kGrain == 1 ? 4 : kGrain>(i, from_[i], count);
    } else {
#pragma unroll
      for (int i = 0; i < kChunks; ++i) sink.put(i, gather(from_[i], count));
    }
    left_ -= kTileK;
#pragma unroll
    for (int i = 0; i < kChunks; ++i) from_[i] += kTileK;
  }

 private:
  /// The widest access that rows without gaps allow.
  static constexpr int kGrain = kK % 16 == 0 ? 16 : kK % 8 == 0 ? 8 : kK % 4 == 0 ? 4 : 1;

  const u8* from_[kChunks];
  s32 left_;
  bool aligned_;
};

/// Packed weights, which are aligned and padded along K.
class PackedLoader : public Share<kTileN> {
 public:
  __device__ PackedLoader(const void* packed, const Block& block)
      : first_(static_cast<const u8*>(packed) + s64{block.first_column} * kPackedK + block.first_k + 16 * chunk()),
        last_row_(kN - 1 - block.first_column) {}

  template <class Sink>
  __device__ void fetch(Sink sink) {
#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
      const s64 at = kN % kTileN == 0 ? s64{row(0)} + i * kRowStep : min(row(i), last_row_);
      sink.template copy<16>(i, first_ + at * kPackedK, 16);
    }
    first_ += kTileK;
  }

 private:
  const u8* first_;
  u32 last_row_;
};

}  // namespace qtune
