// A convolution as matrix products, for kernels of every target. convolution.cpp derives the constants.
//
// A slab is one group, or a few narrow ones with block-diagonal weights.
//
// A phase is the outputs that the same taps reach. An ordinary convolution has one. A transposed one has one for each
// remainder of the stride, and each is an ordinary convolution of stride 1, so no inserted zero is ever multiplied.
// With 3 taps and a stride of 2:
//
//   input     a     b     c
//   phase 0   a0    b0+a2 c0+b2       outputs 0, 2, 4
//   phase 1      a1    b1    c1       outputs 1, 3, 5
//
// There is a product for each slab and phase. Its rows are [batch][Y::kPositions][X::kPositions].
#pragma once

#include "templates/tensors.inc"

namespace qtune {

using InImage = Image<kChannels, Y::kSize * X::kSize, kInBlock>;

constexpr s32 kPhases = Y::kPhases * X::kPhases;
constexpr s32 kPositions = Y::kPositions * X::kPositions;

/// Along the axis Y or X. Its taps count from 0 to `taps`.
template <class Axis>
struct Phase {
  s32 index = 0;
  s32 first_tap = 0;
  s32 taps = Axis::kTaps;
  s32 origin = -Axis::kPad;

  QTUNE_INLINE explicit Phase(s32 phase) {
    if (!kTransposed) return;
    index = phase;
    const auto reach = [&] { return index + Axis::kPad - first_tap * Axis::kDilation; };
    while (first_tap < Axis::kTaps && reach() % Axis::kStride != 0) ++first_tap;
    taps = (Axis::kTaps - first_tap + Axis::kTapStep - 1) / Axis::kTapStep;
    origin = reach() / Axis::kStride;
  }

  /// What tap 0 meets. Each further tap meets the input that lies Axis::kTapReach on.
  QTUNE_INLINE s32 input(s32 position) const { return origin + position * (kTransposed ? 1 : Axis::kStride); }
  QTUNE_INLINE s32 output(s32 position) const { return index + position * (kTransposed ? Axis::kStride : 1); }
  QTUNE_INLINE s32 weight_tap(s32 tap) const { return first_tap + tap * Axis::kTapStep; }

  /// tap / taps. Phases that have taps differ by at most one, so it is always a division by a constant.
  QTUNE_INLINE u32 divide(u32 tap) const {
    constexpr u32 kFewer = Axis::kMostTaps > 1 ? Axis::kMostTaps - 1 : 1;
    return taps == Axis::kMostTaps ? tap / Axis::kMostTaps : tap / kFewer;
  }
};

struct Position {
  s64 image;
  s32 y;
  s32 x;
};

QTUNE_INLINE Position position_of(u64 row) {
  const u32 position = row % kPositions;
  return {static_cast<s64>(row / kPositions), static_cast<s32>(position / X::kPositions),
          static_cast<s32>(position % X::kPositions)};
}

struct SlabPhase {
  s32 slab;
  Phase<Y> y;
  Phase<X> x;

  QTUNE_INLINE explicit SlabPhase(u32 product)
      : slab(product / kPhases), y(product % kPhases / X::kPhases), x(product % X::kPhases) {}

  QTUNE_INLINE s32 taps() const { return y.taps * x.taps; }
  QTUNE_INLINE s32 first_channel() const { return slab * kN; }

  /// All phases have as many positions as the longest, so the last may have no output.
  QTUNE_INLINE Place place(const Arguments& args, const Position& position) const {
    const s32 out_y = y.output(position.y);
    const s32 out_x = x.output(position.x);
    const bool exists = !kTransposed || (out_y < Y::kOutputs && out_x < X::kOutputs);
    const s32 pixel = exists ? OutImage::pixel_offset(out_y * X::kOutputs + out_x) : 0;
    return {position.image * args.out_stride.batch + pixel, position.image, pixel, exists};
  }

  /// What a column applies to one of the slab's channels at one of the phase's taps; null if they are of two groups.
  QTUNE_INLINE const WType* weight(const Arguments& args, u32 column, u32 tap, u32 channel) const {
    constexpr u32 kGroupChannels = kSlabChannels / kSlabGroups;
    constexpr u32 kGroupFilters = kN / kSlabGroups;
    if (column / kGroupFilters != channel / kGroupChannels) return nullptr;
    const u32 pair = kTransposed ? (slab * kSlabChannels + channel) * kGroupFilters + column % kGroupFilters
                                 : (slab * kN + column) * kGroupChannels + channel % kGroupChannels;
    const u32 tap_y = x.divide(tap);
    const u32 line = pair * Y::kTaps + y.weight_tap(tap_y);
    return args.w + line * X::kTaps + x.weight_tap(tap - tap_y * x.taps);
  }
};

}  // namespace qtune
