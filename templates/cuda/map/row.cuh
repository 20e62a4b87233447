// How threads share a map's rows. templates/map/terms.inc has the terms. A group is kWidth points, which divides a row.
//
// Without reductions, a thread has one group. With them, kRowLanes lanes of a warp take a segment of the row in kSteps
// steps, and kRowWarps warps take as many segments side by side, in kRounds rounds:
//
//   points   0 .. 127 | 128 .. 255 | ... | 896 .. 1023 || 1024 ..        with 32 lanes of 4 points
//   warp 0     step 0 |   step 1   | ... |    step 7   ||
//   warp 1                                             || step 0 ...
//
// So a point's partial sum, its number modulo 128, always falls to the same thread.
#pragma once

#include "templates/cuda/map/access.cuh"

// NVRTC takes a generic lambda for a function of the host.
#define QTUNE_PASS(group) [&](typename Row::PassGroup group)

namespace qtune {

constexpr int kSlots = kSteps * kWidth;
constexpr int kStepPoints = kRowLanes * kWidth;
constexpr bool kHasSegments = kRowWarps * kRounds > 1;

template <int kPoints, bool kIsAligned>
struct Group {
  static constexpr int kCount = kPoints;
  static constexpr bool kAligned = kIsAligned;  // whether the tensors are, to 16 bytes

  int slot;
  Offset first;
};

template <bool kAligned>
struct Row {
  using PassGroup = Group<kWidth, kAligned>;

  __device__ Group<1, kAligned> head() const { return {0, 0}; }

  template <class Body, class... Totals>
  __device__ void for_each_group(Body body, Totals&... totals) const {
    constexpr u32 kRoundPoints = kRowWarps * kSumSegment;
    constexpr bool kAllExist = !kReduces || kRowLength == s64{kRounds} * kRowWarps * kSteps * kStepPoints;
#pragma unroll 1
    for (u32 round = 0; round < kRounds; ++round) {
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
        const u32 point = round * kRoundPoints + first + step * kStepPoints;
        if (kAllExist || point < kRowLength) body(PassGroup{step * kWidth, static_cast<Offset>(point)});
      }
      (totals.end_round(), ...);
    }
  }

  u32 number;
  u32 first;  // of this thread's points
  bool leads = first == 0;
};

template <Reduction kReduction, class Number>
class Total {
 public:
  __device__ Total() { clear(); }

  template <class Group>
  __device__ void add(Group group, int e, Number value) {
    Number& partial = partials_[(group.slot + e) % kPartials];
    partial = combine<kReduction>(partial, value);
  }

  __device__ void end_round() {
    if constexpr (kOrdered && kHasSegments) {
      fold_warps();
      clear();
    }
  }

  __device__ Number result() {
    if constexpr (!kHasSegments) return folded();
    if constexpr (!kOrdered) fold_warps();
    return total_;
  }

 private:
  static constexpr bool kOrdered = kIsOrdered<kReduction, Number>;
  static constexpr int kPartials = kOrdered ? kThreadPartials : kWidth;

  __device__ void clear() {
#pragma unroll
    for (Number& partial : partials_) partial = neutral<kReduction, Number>();
  }

  /// Halves kFrom partial results until kTo are left.
  template <int kFrom, int kTo>
  __device__ void fold_registers() {
    if constexpr (kFrom > kTo) {
#pragma unroll
      for (int i = 0; i < kFrom / 2; ++i) partials_[i] = combine<kReduction>(partials_[i], partials_[i + kFrom / 2]);
      fold_registers<kFrom / 2, kTo>();
    }
  }

  /// Of the warp's segment, in each lane. A sum's halves differ first in the step, then in the lane, and last in the
  /// point of a group. Any other reduction joins a group's points first, and so has fewer to exchange.
  __device__ Number folded() {
    constexpr int kExchanged = kOrdered ? kWidth : 1;
    fold_registers<kPartials, kExchanged>();
#pragma unroll
    for (int half = kRowLanes / 2; half > 0; half /= 2) {
#pragma unroll
      for (int e = 0; e < kExchanged; ++e) {
        partials_[e] = combine<kReduction>(partials_[e], __shfl_xor_sync(~0u, partials_[e], half));
      }
    }
    fold_registers<kExchanged, 1>();
    return partials_[0];
  }

  /// Adds the segments of the block's warps to the total, in their order.
  __device__ void fold_warps() {
    const Number own = folded();
    if constexpr (kRowWarps == 1) {
      total_ = combine<kReduction>(total_, own);
    } else {
      if (threadIdx.x % 32 == 0) store_shared(shared_base() + threadIdx.x / 32 * 4, math::cast<u32>(own));
      __syncthreads();
#pragma unroll
      for (int warp = 0; warp < kRowWarps; ++warp) {
        total_ = combine<kReduction>(total_, math::cast<Number>(load_shared_word(shared_base() + warp * 4)));
      }
      __syncthreads();
    }
  }

  Number partials_[kPartials];
  Number total_ = neutral<kReduction, Number>();
};

}  // namespace qtune
