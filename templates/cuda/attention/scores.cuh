// A thread's share of a tile's scores, and what becomes of them up to the weights.
#pragma once

#include "templates/cuda/attention/rows.cuh"

namespace qtune {

/// Combines a value over each group of kCount lanes that lie kStep apart, for all of them.
template <int kCount, int kStep, class T, class Combine>
__device__ inline T across_lanes(T value, Combine combine) {
#pragma unroll
  for (int distance = kStep; distance < kCount * kStep; distance *= 2)
    value = combine(value, __shfl_xor_sync(~0u, value, distance));
  return value;
}

struct Greatest {
  __device__ f32 operator()(f32 a, f32 b) const { return greater_of(a, b); }
};

struct Sum {
  __device__ u64 operator()(u64 a, u64 b) const { return a + b; }
};

__device__ inline f32 real_sum_of_weights(u64 fine_units) { return __ull2float_rn(fine_units) * WeightSum::kFineUnit; }

/// The scores of kQueries queries and kKeys keys. `Share` says which:
///
///   kQueries, query(r)    the thread's queries, counted from the block's first
///   kKeys, first_key()    the first of its keys, counted from the tile's first
///   keys_on(i)            how much further on its other keys lie, as a constant
///
/// It is also the Outputs of the formula's step.
template <class Share>
class Scores {
 public:
  static constexpr int kQueries = Share::kQueries;
  static constexpr int kKeys = Share::kKeys;
  static constexpr int kCount = kQueries * kKeys;
  static constexpr bool kOnlyReads = false;

  __device__ explicit Scores(const Block& block) : block_(block) {}

  __device__ f32& at(int r, int i) { return reals[r * kKeys + i]; }

  /// Turns the first product's sums into scores. A key that does not exist scores -infinity, and so weighs 0.
  __device__ void finish(s32 tile_first_key) {
    first_key_ = tile_first_key + Share::first_key();
#pragma unroll
    for (int i = 0; i < kCount; ++i) reals[i] *= block_.args.scale;
    FormulaStep(block_.args).apply(*this);
#pragma unroll
    for (int i = 0; i < kCount; ++i) reals[i] = exists(i % kKeys) ? reals[i] : -math::infinity();
  }

  __device__ void raise(f32 (&greatest)[kQueries]) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) greatest[i / kKeys] = greater_of(greatest[i / kKeys], reals[i]);
  }

  __device__ void weigh(const f32 (&greatest)[kQueries]) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      f32 one[]{reals[i]};
      weigh_scores(one, greatest[i / kKeys]);
      reals[i] = one[0];
    }
  }

  __device__ void add_weights(u64 (&fine_units)[kQueries]) const {
#pragma unroll
    for (int r = 0; r < kQueries; ++r) {
      WeightSum sum;
#pragma unroll
      for (int i = 0; i < kKeys; ++i) sum.add(reals[r * kKeys + i]);
      fine_units[r] += s64{sum.coarse(kKeys)} * (1 << WeightSum::kCoarseShift) + sum.fine(kKeys);
    }
  }

  struct Mask {
    static constexpr int kElements = kMasksHaveRows ? kCount : kKeys;
    __device__ f32 operator[](int i) const { return elements[i % kElements]; }
    f32 elements[kElements];
  };

  __device__ Mask read(const f32* tensor, const Strides& strides) const {
    Mask mask;
#pragma unroll
    for (int r = 0; r < Mask::kElements / kKeys; ++r) {
      const u32 query = kMasksHaveRows ? block_.first_query + min(Share::query(r), block_.query_count() - 1) : 0;
      const u8* const bytes = reinterpret_cast<const u8*>(block_.head.row(tensor, strides, query) + first_key_);
      const f32* const row = reinterpret_cast<const f32*>(opaque(bytes));
#pragma unroll
      for (int i = 0; i < kKeys; ++i) mask.elements[r * kKeys + i] = exists(i) ? __ldg(row + Share::keys_on(i)) : 0;
    }
    return mask;
  }

  f32 reals[kCount];

 private:
  __device__ bool exists(int i) const { return Share::keys_on(i) < block_.key_count() - first_key_; }

  const Block& block_;
  s32 first_key_;
};

}  // namespace qtune
