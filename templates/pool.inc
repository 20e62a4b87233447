// What the pool kernels of every target share. pool.cpp derives the constants, and tasks/operators/pool_reference.cpp
// defines the results.
//
// A run is up to kRun neighbouring taps of one row of a window. Each run is reduced by itself, and then the runs are.
// Only for an average of floats does that order matter.
#pragma once

namespace qtune {

constexpr bool kOfFloats = kSame<AType, f32>;
constexpr s64 kLineElements = s64{X::kSize} * kChannels;

/// What an output's window covers along the axis Y or X.
template <class Axis>
struct Reach {
  s32 origin;  // the input that tap 0 meets
  s32 first_tap = 0;
  s32 end_tap = Axis::kTaps;  // the taps from first_tap up to here lie in the image

  QTUNE_INLINE explicit Reach(s32 output) : origin(output * Axis::kStride - Axis::kPad) {
    if (!Axis::kMeetsPadding) return;
    first_tap = taps_before(0);
    end_tap = taps_before(Axis::kSize);
  }

  QTUNE_INLINE bool is_whole() const { return end_tap - first_tap == Axis::kTaps; }
  QTUNE_INLINE s32 counted_taps() const {
    return kCountsPadding ? taps_before(Axis::kSize + Axis::kPadAfter) : end_tap - first_tap;
  }

 private:
  QTUNE_INLINE s32 taps_before(s32 input) const {
    const s32 taps = input > origin ? static_cast<u32>(input - origin - 1) / Axis::kDilation + 1 : 0;
    return taps < Axis::kTaps ? taps : Axis::kTaps;
  }
};

/// One output pixel's window.
struct Window {
  Reach<Y> y;
  Reach<X> x;

  /// In elements, from the image's start. It is negative where the window begins in the padding.
  QTUNE_INLINE s64 offset() const { return y.origin * kLineElements + s64{x.origin} * kChannels; }
  QTUNE_INLINE static s64 tap_offset(s64 tap_y, s64 tap_x) {
    return tap_y * Y::kDilation * kLineElements + tap_x * X::kDilation * kChannels;
  }

  /// What a sum of bytes has too much.
  QTUNE_INLINE s32 zero_points(const Arguments& args) const {
    return args.a_zero_value * (y.end_tap - y.first_tap) * (x.end_tap - x.first_tap);
  }

  /// From a sum to an average, in units of the output's scale.
  QTUNE_INLINE f32 multiplier(const Arguments& args) const {
    const s32 count = y.counted_taps() * x.counted_taps();
    const f32 scale = (kOfFloats ? 1 : args.a_scale_value) / (kSame<OutType, f32> ? 1 : args.out_scale);
    return scale / static_cast<f32>(count > 1 ? count : 1);
  }
};

/// A float's rank: an s32 that is ordered as the floats are, with -0 below +0 and every NaN at the top, so that an
/// integer maximum is the one that pool asks for. Flipping a negative float's other bits orders them all, but leaves
/// negative NaNs below -infinity; the subtraction wraps those around. Both functions take a vector too.
constexpr s32 kLowestRank = -0x7fffffff - 1;  // of -infinity

template <class Signed, class Unsigned>
QTUNE_INLINE Signed rank_of(Signed bits) {
  return Signed(Unsigned(bits ^ (bits >> 31 & 0x7fffffff)) - 0x7fffff);
}

template <class Signed, class Unsigned>
QTUNE_INLINE Signed bits_of_rank(Signed rank) {
  const auto ordered = Signed(Unsigned(rank) + 0x7fffff);
  return ordered ^ (ordered >> 31 & 0x7fffffff);
}

}  // namespace qtune
