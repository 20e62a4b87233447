// conv2d and conv2d_transpose in NHWC, for the f32 GEMMs. operands.inc has the interface, and
// templates/convolution.inc the vocabulary. K is [tap along y][tap along x][channel of the group].
//
// A slab is always one group: the zeros of block-diagonal weights would turn another group's infinity into NaN.
#pragma once

#include "templates/convolution.inc"
#include "templates/floats/operands.inc"

namespace qtune {

class FloatConvolution {
 public:
  /// A tap's channels; or a whole row of taps, if nothing lies between them.
  static constexpr s32 kRun = kSlabChannels * (kSlabs == 1 && X::kTapReach == 1 ? X::kTaps : 1);

  QTUNE_INLINE static u32 count(const Arguments&) { return kSlabs * kPhases; }

  QTUNE_INLINE FloatConvolution(const Arguments& args, u32 product)
      : index(kSlabs * kPhases > 1 ? product : 0), args_(args), phase_(index) {}

  QTUNE_INLINE s64 rows() const { return args_.batch * kPositions; }
  QTUNE_INLINE s32 depth() const { return phase_.taps() * kSlabChannels; }
  QTUNE_INLINE s32 first_channel() const { return phase_.first_channel(); }

  /// A product has under 2^31 rows, and 32 bits divide faster.
  QTUNE_INLINE Place place(s64 row) const { return phase_.place(args_, position_of(static_cast<u32>(row))); }

  QTUNE_INLINE Window window(s64 row) const {
    const Position position = position_of(static_cast<u32>(row));
    const s32 y = phase_.y.input(position.y);
    const s32 x = phase_.x.input(position.x);
    const f32* const image = args_.a + position.image * args_.a_stride.batch;
    return {image + (offset_of(y, x) + phase_.slab * kSlabChannels), y, x};
  }

  QTUNE_INLINE Term term(u32 k) const {
    const u32 tap = k / kSlabChannels;
    const s32 tap_y = phase_.x.divide(tap);
    const s32 y = tap_y * Y::kTapReach;
    const s32 x = (static_cast<s32>(tap) - tap_y * phase_.x.taps) * X::kTapReach;
    return {offset_of(y, x) + static_cast<s32>(k % kSlabChannels), y, x};
  }

  QTUNE_INLINE static bool is_input(const Window& window, const Term& term) {
    return is_inside<Y>(window.y + term.y) & is_inside<X>(window.x + term.x);
  }

  QTUNE_INLINE const f32* weight(u32 column, u32 k) const {
    return phase_.weight(args_, column, k / kSlabChannels, k % kSlabChannels);
  }

  u32 index;

 private:
  /// A padded image has under 2^31 elements.
  QTUNE_INLINE static s32 offset_of(s32 y, s32 x) { return (y * X::kSize + x) * kChannels; }

  template <class Axis>
  QTUNE_INLINE static bool is_inside(s32 input) {
    constexpr s64 kLast = s64{Axis::kOutputs - 1} * Axis::kStride + s64{Axis::kTaps - 1} * Axis::kDilation;
    constexpr bool kMeetsPadding = kTransposed || Axis::kPad > 0 || kLast >= Axis::kSize;
    return !kMeetsPadding || static_cast<u32>(input) < Axis::kSize;
  }

  const Arguments& args_;
  SlabPhase phase_;
};

}  // namespace qtune
