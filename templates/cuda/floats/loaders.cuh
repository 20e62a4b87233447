// How a tile of each f32 operand gets to shared memory. A thread fetches its chunks of the next tile into registers,
// and stores them once the block has multiplied this one. Chunks are four floats.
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

__device__ inline void load_chunk(Chunk& to, const f32* from) {
  load_global<16>(to.word, reinterpret_cast<const u8*>(from));
}

/// Neighbouring lanes take neighbouring chunks of a row, so all of a thread's rows share one Term.
template <class Product>
class ActivationLoader {
 public:
  /// Rows past the last repeat it.
  __device__ ActivationLoader(const Arguments& args, const Product& product, s64 first_row)
      : product_(product),
        is_aligned_(kAChunks && product.depth() % 4 == 0 &&
                    (reinterpret_cast<u64>(args.a) / 4 | stride_bits(args.a_stride)) % 4 == 0) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) windows_[i] = product.window(min(first_row + row(i), product.rows() - 1));
  }

  __device__ void fetch(u32 first_k) {
    const u32 k = first_k + own_k();
#pragma unroll
    for (Chunk& chunk : held_) chunk = {};
    if (is_aligned_) {
      const Term term = product_.term(k);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (is_read(i, k, term)) load_chunk(held_[i], windows_[i].start + term.offset);
      }
      return;
    }
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      const Term term = product_.term(k + word);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (is_read(i, k + word, term)) held_[i].word[word] = __float_as_uint(__ldg(windows_[i].start + term.offset));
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

  __device__ static u64 stride_bits(const Strides& stride) {
    return kImages ? stride.batch : stride.batch | stride.head | stride.row;
  }
  __device__ static u32 own_k() { return threadIdx.x % kRowChunks * 4; }
  __device__ static u32 row(int i) { return threadIdx.x / kRowChunks + i * kRowsAtOnce; }
  __device__ static bool is_in_tile(int i) { return kRowsAtOnce <= kTileM || row(i) < kTileM; }

  __device__ bool is_read(int i, u32 k, const Term& term) const {
    return is_in_tile(i) && k < product_.depth() && Product::is_input(windows_[i], term);
  }

  const Product& product_;
  bool is_aligned_;
  Window windows_[kCount];
  Chunk held_[kCount];
};

/// The packed layout "cuda.floats.v1" is [product][kK][kPackedN].
constexpr s64 kPackedN = (kN + 3) / 4 * 4;

__device__ inline f32* packed_weights(const Arguments& args, u32 product) {
  return static_cast<f32*>(args.packed) + product * (kK * kPackedN);
}

/// Reads packed weights, or batch_matmul's where they lie. Neighbouring lanes go along whichever axis is contiguous.
template <class Product>
class WeightLoader {
 public:
  __device__ WeightLoader(const Arguments& args, const Product& product, s32 first_column)
      : args_(args), product_(product), first_column_(first_column) {
    if constexpr (!kPacked) {
      const Strides stride = RunTime<>(args).w_stride;
      const u64 bits = reinterpret_cast<u64>(args.w) / 4 | stride.batch | stride.head | stride.row | columns_of(args);
      is_aligned_ = kWeightsKN && bits % 4 == 0;
    }
  }

  __device__ void fetch(u32 first_k) {
#pragma unroll
    for (Chunk& chunk : held_) chunk = {{kMinusZero, kMinusZero, kMinusZero, kMinusZero}};
    if (is_aligned_) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (is_read(i, first_k, 0)) load_chunk(held_[i], address(i, first_k, 0));
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < 4 * kCount; ++i) {
      if (is_read(i / 4, first_k, i % 4))
        held_[i / 4].word[i % 4] = __float_as_uint(__ldg(address(i / 4, first_k, i % 4)));
    }
  }

  __device__ void store(u32 stage) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (is_in_tile(i)) store_shared(stage + kWeightsOffset + 4 * (term(i) * kWPitch + column(i)), held_[i]);
    }
  }

 private:
  static constexpr bool kAlongK = !kPacked && !kWeightsKN;
  static constexpr int kTermChunks = kTileN / 4;
  static constexpr int kChunks = kTileK * kTermChunks;
  static constexpr int kCount = (kChunks + kThreads - 1) / kThreads;

  /// A thread's number is known to be under kThreads, which the % tells the compiler.
  __device__ static u32 chunk(int i) { return threadIdx.x % kThreads + i * kThreads; }
  __device__ static u32 term(int i) { return kAlongK ? chunk(i) % kTileK : chunk(i) / kTermChunks; }
  __device__ static u32 column(int i) { return 4 * (kAlongK ? chunk(i) / kTileK : chunk(i) % kTermChunks); }
  __device__ static bool is_in_tile(int i) { return chunk(i) < kChunks; }

  __device__ bool is_read(int i, u32 first_k, int word) const {
    return is_in_tile(i) && first_k + term(i) < product_.depth() &&
           (kColumnsFill<kTileN> || first_column_ + column(i) + word < columns_of(args_));
  }

  __device__ const f32* address(int i, u32 first_k, int word) const {
    const u32 own_column = first_column_ + column(i) + word;
    if (!kPacked) return product_.weight(own_column, first_k + term(i));
    return packed_weights(args_, product_.index) + own_column + first_k * kPackedN + term(i) * kPackedN;
  }

  const Arguments& args_;
  const Product& product_;
  s32 first_column_;
  bool is_aligned_ = true;
  Chunk held_[kCount];
};

}  // namespace qtune
