// How a tile of each f32 operand gets to shared memory. A thread fetches its chunks of the next tile into registers,
// and stores them once the block has multiplied this one. A chunk is four floats. It takes one load if the operand's
// shape keeps it together and `is_aligned()`, and otherwise four.
//
//   activations   [kTileM][kAPitch]   a chunk is four terms of a row
//   weights       [kTileK][kWPitch]   a chunk is four columns of a term
//
// Past the end of K an activation is +0 and a weight -0. Their product, -0, is the one addend that changes no sum.
#pragma once

#include "templates/cuda/ptx.cuh"
#include "templates/floats/operands.inc"

namespace qtune {

constexpr u32 kWeightsOffset = 4 * kTileM * kAPitch;  // in bytes, in a stage
constexpr u32 kMinusZero = 0x80000000;

__device__ inline const f32* opaque(const f32* pointer) {
  return reinterpret_cast<const f32*>(opaque(reinterpret_cast<const u8*>(pointer)));
}

/// An ordinary load, which stays before a barrier. ptxas moves one of read-only memory (.nc) past it, and on down to
/// where little math is left to cover it.
template <int kCount>
__device__ inline void load_floats(u32* to, const f32* from) {
  if constexpr (kCount == 4) {
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "l"(from));
  } else {
    asm volatile("ld.global.u32 %0, [%1];" : "=r"(to[0]) : "l"(from));
  }
}

/// Whether each run of a tensor begins a chunk.
__device__ inline bool has_aligned_runs(const f32* tensor, const Strides& stride) {
  return (reinterpret_cast<u64>(tensor) / 4 | stride.batch | (kImages ? 0 : stride.head | stride.row)) % 4 == 0;
}

/// Neighbouring lanes take neighbouring chunks of a row, so all of a thread's rows share one Term.
template <class Product>
class ActivationLoader {
 public:
  /// Rows past the last repeat it.
  __device__ ActivationLoader(const Product& product, s64 first_row) : product_(product) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const Window window = product.window(min(first_row + row(i), product.rows() - 1));
      windows_[i] = {opaque(window.start), static_cast<s32>(opaque(u32(window.y))),
                     static_cast<s32>(opaque(u32(window.x)))};
    }
  }

  __device__ static bool is_aligned(const Arguments& args) {
    return !kAChunks || (depth_of(args) % 4 == 0 && has_aligned_runs(args.a, args.a_stride));
  }

  template <bool kAligned>
  __device__ void fetch(u32 first_k) {
    constexpr int kAtOnce = kAChunks && kAligned ? 4 : 1;
#pragma unroll
    for (Chunk& chunk : held_) chunk = {};
#pragma unroll
    for (int word = 0; word < 4; word += kAtOnce) {
      const u32 k = opaque(first_k + own_k() + word);  // or NVVM divides it in 64 bits
      const Term term = product_.term(k);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (is_in_tile(i) & (k < product_.depth()) & Product::is_input(windows_[i], term)) {
          load_floats<kAtOnce>(held_[i].word + word, windows_[i].start + term.offset);
        }
      }
    }
  }

  __device__ void store(u32 stage) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (is_in_tile(i)) store_shared(stage + 4 * (row(i) * kAPitch + own_k()), held_[i]);
    }
  }

 private:
  static constexpr int kRowChunks = kTileK / 4;
  static constexpr int kRowsAtOnce = kThreads / kRowChunks;
  static constexpr int kCount = (kTileM + kRowsAtOnce - 1) / kRowsAtOnce;

  __device__ static u32 own_k() { return threadIdx.x % kRowChunks * 4; }
  __device__ static u32 row(int i) { return threadIdx.x / kRowChunks + i * kRowsAtOnce; }
  __device__ static bool is_in_tile(int i) { return kRowsAtOnce <= kTileM || row(i) < kTileM; }

  const Product& product_;
  Window windows_[kCount];
  Chunk held_[kCount];
};

/// The packed layout "cuda.floats.v1" is [product][kK][kPackedN].
constexpr s64 kPackedN = (kN + 3) / 4 * 4;

/// Reads packed weights, or batch_matmul's where they lie. Neighbouring lanes go along whichever axis is contiguous.
template <class Product>
class WeightLoader {
 public:
  __device__ WeightLoader(const Arguments& args, const Product& product, s32 first_column)
      : depth_(product.depth()),
        columns_(columns_of(args) - first_column),
        stride_(kPacked ? kPackedN : RunTime<>(args).w_stride.row) {
    const f32* const matrix =
        kPacked ? static_cast<const f32*>(args.packed) + product.index * (kK * kPackedN) : product.weight(0, 0);
    start_ = opaque(matrix + offset(first_column + column(0), term(0)));
  }

  __device__ static bool is_aligned(const Arguments& args) {
    return kPacked || kAlongK || (columns_of(args) % 4 == 0 && has_aligned_runs(args.w, RunTime<>(args).w_stride));
  }

  template <bool kAligned>
  __device__ void fetch(u32 first_k) {
    constexpr int kAtOnce = kPacked || (!kAlongK && kAligned) ? 4 : 1;
    const f32* const tile = start_ + offset(0, first_k);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      held_[i] = {{kMinusZero, kMinusZero, kMinusZero, kMinusZero}};
#pragma unroll
      for (int word = 0; word < 4; word += kAtOnce) {
        if (has_chunks() & (first_k + term(i) < depth_) & (kColumnsFill<kTileN> || column(i) + word < columns_)) {
          load_floats<kAtOnce>(held_[i].word + word,
                               tile + offset(column_of(i * kThreads) + word, term_of(i * kThreads)));
        }
      }
    }
  }

  __device__ void store(u32 stage) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (has_chunks()) store_shared(stage + kWeightsOffset + 4 * (term(i) * kWPitch + column(i)), held_[i]);
    }
  }

 private:
  static constexpr bool kAlongK = !kPacked && !kWeightsKN;
  static constexpr int kTermChunks = kTileN / 4;
  static constexpr int kChunks = kTileK * kTermChunks;
  static constexpr int kCount = (kChunks + kThreads - 1) / kThreads;

  // Where a chunk of the tile lies. All extents are powers of two, so a thread's chunks are its first plus constants.
  __device__ static u32 term_of(u32 chunk) { return kAlongK ? chunk % kTileK : chunk / kTermChunks; }
  __device__ static u32 column_of(u32 chunk) { return 4 * (kAlongK ? chunk / kTileK : chunk % kTermChunks); }
  __device__ static u32 term(int i) { return term_of(threadIdx.x) + term_of(i * kThreads); }
  __device__ static u32 column(int i) { return column_of(threadIdx.x) + column_of(i * kThreads); }
  __device__ static bool has_chunks() { return kThreads <= kChunks || threadIdx.x < kChunks; }

  __device__ s64 offset(u32 column, u32 term) const {
    return kAlongK ? column * stride_ + term : term * stride_ + column;
  }

  u32 depth_;
  u32 columns_;  // from the tile's first on
  s64 stride_;
  const f32* start_;
  Chunk held_[kCount];
};

}  // namespace qtune
