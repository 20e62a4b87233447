// Attention's arithmetic between and after its two products, for every target. It follows cpu/reals.inc or
// cuda/reals.cuh, so a Real is one number on CUDA, and on the CPU a vector with a lane for each query.
// docs/design/attention.md is the definition. The words:
//
//   score     of a query and a key: their product, scaled and put through the formula
//   weight    exp(score - the row's greatest score), from 0 to 1
//   steps     a quantized probability less its zero point. It is never negative, so it is a u8 whatever `p` is.
#pragma once

namespace qtune {

constexpr bool kQuantized = !kSame<QkvType, f32>;
constexpr f32 kLargestReal = 0x1.fffffep127f;

/// Where the search for a row's greatest score starts. From -infinity, a row of -infinity would weigh NaN, and not 0.
constexpr f32 kLeastGreatest = -kLargestReal;

/// The greater of the two, or `number` if `any` is NaN.
QTUNE_ALWAYS_INLINE math::Real greater_of(math::Real number, math::Real any) {
#ifdef __CUDACC__
  return fmaxf(number, any);
#else
  return math::at_least(number, any);
#endif
}

/// Neither may be NaN.
QTUNE_ALWAYS_INLINE math::Real lesser_of(math::Real a, math::Real b) {
#ifdef __CUDACC__
  return fminf(a, b);
#else
  return math::at_most(a, b);
#endif
}

/// Turns some scores of a row into weights. A NaN reaches an f32 output. Integers cannot carry one, so there it weighs
/// 0.
template <int kCount>
QTUNE_ALWAYS_INLINE void weigh_scores(math::Real (&scores)[kCount], math::Real greatest) {
  const math::Real least = math::splat(math::kLeastExponent);
  QTUNE_UNROLL
  for (int i = 0; i < kCount; ++i) {
    scores[i] = kQuantized ? greater_of(least, scores[i] - greatest) : math::at_least(scores[i] - greatest, least);
  }
  math::exp_in_range(scores);
}

/// Sums weights, each rounded to a multiple of 2^-41, in integers, so that their order does not matter. Converting to
/// 64 bits is slow on every target. Instead, two additions of reals cut a weight in two, and leave each part in the low
/// bits of a result:
///
///     weight + 8                    = 8           + coarse x 2^-20
///     weight - coarse x 2^-20 + c   = c           + fine x 2^-41         c = 1.5 x 2^-18, and `fine` has a sign
///
/// The results' bits are summed as they are, and those of the constants are taken off at the end.
class WeightSum {
 public:
  static constexpr int kMostTerms = 2047;
  static constexpr int kCoarseShift = 21;  // from the coarse unit to the fine
  static constexpr f32 kFineUnit = 0x1p-41f;

  QTUNE_ALWAYS_INLINE void add(math::Real weight) {
    const math::Real coarse = weight + kCoarseBase;
    coarse_ += math::cast<math::Bits>(coarse);
    fine_ += math::cast<math::Bits>(weight + ((kCoarseBase + kFineBase) - coarse));
  }

  QTUNE_ALWAYS_INLINE math::Whole coarse(u32 terms) const { return without(coarse_, terms, kCoarseBase); }
  QTUNE_ALWAYS_INLINE math::Whole fine(u32 terms) const { return without(fine_, terms, kFineBase); }

 private:
  static constexpr f32 kCoarseBase = 8;
  static constexpr f32 kFineBase = 0x1.8p-18f;

  QTUNE_ALWAYS_INLINE static math::Whole without(math::Bits sum, u32 terms, f32 base) {
    return math::cast<math::Whole>(sum - terms * math::cast<math::Bits>(math::splat(base)));
  }

  math::Bits coarse_{};
  math::Bits fine_{};
};

/// What a weight of a row with this sum is multiplied by to give steps.
QTUNE_ALWAYS_INLINE math::Real steps_per_weight(const Arguments& args, math::Real sum) {
  return lesser_of(greater_of(math::splat(0.0f), 1.0f / (sum * args.p_scale)), math::splat(kLargestReal));
}

/// Adding 2^23 rounds to an integer, and leaves it in the low bits. These are the other bits of such a sum.
constexpr u32 kAboveSteps = 0x4b000000;

/// kAboveSteps, with the steps in its low byte.
QTUNE_ALWAYS_INLINE math::Bits steps_of(math::Real weight, math::Real per_weight, s32 p_zero) {
  const math::Real most = math::splat(0x1p23f + kHighest<PType> - p_zero);
  return math::cast<math::Bits>(lesser_of(math::fma(weight, per_weight, math::splat(0x1p23f)), most));
}

/// From a row's sums of the second product to units of the output's scale.
QTUNE_ALWAYS_INLINE math::Real output_multiplier(const Arguments& args, math::Real sum_of_weights) {
  const f32 out_scale = sizeof(OutType) == 1 ? args.out_scale : 1.0f;
  if (kQuantized) return math::splat(args.pv_scale / out_scale);
  return sum_of_weights == 0.0f ? math::splat(0.0f) : 1.0f / (sum_of_weights * out_scale);
}

/// An f32's bits, or an 8-bit output in the low byte. Adding 0 makes every zero positive, so that a kernel may pad
/// its sums with products that are 0.
QTUNE_ALWAYS_INLINE math::Bits output_of(math::Real sum, math::Real multiplier, s32 out_zero) {
  const math::Real real = math::fma(sum, multiplier, math::splat(0.0f));
  if (sizeof(OutType) == 4) return math::cast<math::Bits>(real);
  const math::Real clamped =
      lesser_of(greater_of(math::splat(kLowest<OutType> - out_zero), real), math::splat(kHighest<OutType> - out_zero));
  return math::cast<math::Bits>(clamped + math::kRounder) + static_cast<u32>(out_zero);
}

/// One of the [batch][heads] attentions.
struct Head {
  u32 batch;
  u32 head;

  /// `index` counts along the heads first.
  QTUNE_INLINE Head(const Arguments& args, u32 index)
      : batch(index / static_cast<u32>(args.heads)), head(index % static_cast<u32>(args.heads)) {}

  template <class T>
  QTUNE_ALWAYS_INLINE T* row(T* tensor, const Strides& strides, s64 index) const {
    return tensor + batch * strides.batch + head * strides.head + index * strides.row;
  }

  /// output_multiplier() for one column. A column that only fills up a tile takes the last one's.
  template <class SomeArguments>
  QTUNE_ALWAYS_INLINE math::Real for_column(const SomeArguments& args, math::Real multiplier, int column) const {
    if constexpr (kHasFactors) {
      return multiplier * args.out_factors[head * kDepth + (column < kDepth ? column : kDepth - 1)];
    } else {
      return multiplier;
    }
  }
};

}  // namespace qtune
