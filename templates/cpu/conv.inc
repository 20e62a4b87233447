// conv2d and conv2d_transpose in every layout, on the CPU's GEMM core. conv.cpp gives the constants.
//
// A first launch stages the input in the workspace, packed and with its padding, as [image][slab][y][x][channel]. That
// is a copy of the image and no im2col: a row of a product is a window into it, and a run is one tap's channels, or a
// whole line of taps where those lie together. Lines and pixels that no tap meets are left out. A 1x1
// convolution in NHWC can do without it.
#pragma once

#include "templates/convolution.inc"
#include "templates/cpu/gemm/core.inc"

namespace qtune {

constexpr s64 kPixelBytes = kSlabChannels * sizeof(PackedA);
constexpr s64 kLineBytes = StagedX::kSize * kPixelBytes;
constexpr s64 kRunLength = s64{kRunTaps} * kSlabChannels;

inline u8* staged_line(const Arguments& args, s64 image, s64 slab, s64 line) {
  return static_cast<u8*>(args.workspace) + ((image * kSlabs + slab) * StagedY::kSize + line) * kLineBytes;
}

class Conv : public SlabPhase {
 public:
  static constexpr bool kOneRun = !kTransposed && Y::kTaps * X::kTaps == kRunTaps;
  static constexpr bool kHasIdleRows = kTransposed;
  static constexpr s64 kRowStride = kOnStack ? kStackRowBytes : 0;

  Conv(const Arguments& args, s64 index) : SlabPhase(index), args_(args), index_(index) {}

  s64 rows() const { return args_.batch * kPositions; }
  s64 depth() const { return runs() * kRunLength; }
  s64 runs() const { return (kTransposed ? taps() : Y::kTaps * X::kTaps) / kRunTaps; }
  s64 run_steps() const { return kRunSteps; }

  s64 run_offset(s64 run) const {
    const s64 tap_y = kTransposed ? x.divide(run) : u32(run) / (X::kTaps / kRunTaps);
    const s64 tap_x = run * kRunTaps - tap_y * (kTransposed ? x.taps : X::kTaps);
    return tap_y * (Y::kTapReach / StagedY::kStep) * kLineBytes + tap_x * (X::kTapReach / StagedX::kStep) * kPixelBytes;
  }

  u8* panel(s64 panel) const {
    return static_cast<u8*>(args_.packed) + (index_ * panels_of(args_) + panel) * kPanelBytes;
  }

  const u8* input(s64 row) const { return input_start(position_of(row)); }

  /// A line of outputs at a time, since along it everything moves by a constant.
  void describe(s64 first, s64 count, Row* rows, u8* stack) const {
    constexpr bool kStaged = !kInPlace && !kOnStack;
    constexpr s64 kStep =
        kStaged ? (kTransposed ? 1 : X::kStride / StagedX::kStep) * kPixelBytes : s64{X::kStride} * kChannels;
    Position at = position_of(first);
    for (s64 i = 0; i < count;) {
      const u8* start = kStaged ? staged_start(at) : input_start(at);
      Place to = place(args_, at);
#pragma GCC unroll 1
      for (const s64 end = min(count, i + X::kPositions - at.x); i < end; ++i, ++at.x, start += kStep) {
        if (kTransposed) to = place(args_, at);
        if constexpr (kStaged) {
          rows[i].set(start, to, kNeedsRowSums ? sum_of(start) : 0);
        } else {
          take_row(rows[i], reinterpret_cast<const AType*>(start), kSlabChannels, stack + i * kStackRowBytes, to);
        }
        to.out += kOutBlock;
        to.pixel += kOutBlock;
      }
      at = at.y + 1 == Y::kPositions ? Position{at.image + 1, 0, 0} : Position{at.image, at.y + 1, 0};
    }
  }

  /// Between two groups of a slab, a weight is its zero point.
  void pack_panel(s64 index) const {
    pack_steps(panel(index), 0, runs() * kRunSteps, [&](s64 in_panel, s64 k) {
      const s64 column = index * kTileN + in_panel;
      const s64 in_run = k % (kRunSteps * kGroup);
      if (column >= kN || in_run >= kRunLength) return 0;
      const s64 tap = k / (kRunSteps * kGroup) * kRunTaps + in_run / kSlabChannels;
      const WType* const from = weight(args_, column, tap, in_run % kSlabChannels);
      return (from == nullptr ? weight_zero(args_, first_channel() + column) : *from) + kWShift;
    });
    sum_columns(panel(index), runs() * kRunSteps);
  }

 private:
  const u8* input_start(const Position& at) const {
    const s64 pixel = s64{y.input(at.y)} * X::kSize + x.input(at.x);
    return reinterpret_cast<const u8*>(args_.a) + at.image * args_.a_stride.batch + pixel * kChannels +
           slab * kSlabChannels;
  }

  const u8* staged_start(const Position& at) const {
    return staged_line(args_, at.image, slab, staged<StagedY>(y.input(at.y))) +
           staged<StagedX>(x.input(at.x)) * kPixelBytes;
  }

  template <class Staged>
  static s64 staged(s32 input) {
    return u32(input - Staged::kFirst) / Staged::kStep;
  }

  u32 sum_of(const u8* start) const {
    u32 sum = 0;
#pragma GCC unroll 1
    for (s64 run = 0; run < runs(); ++run) {
      const auto* const values = reinterpret_cast<const PackedA*>(start + run_offset(run));
      for (s64 i = 0; i < kRunLength; ++i) sum += Choose<kGroup == 2, u16, PackedA>(values[i]);
    }
    return sum;
  }

  const Arguments& args_;
  s64 index_;
};

static void stage_line(const Arguments& args, s64 image, s64 slab, s64 line) {
  PackedA* __restrict const to = reinterpret_cast<PackedA*>(staged_line(args, image, slab, line));
  const PackedA zero = activation_zero(args);
  const auto pad = [&](s64 begin, s64 end) {
    for (s64 i = begin * kSlabChannels; i < end * kSlabChannels; ++i) to[i] = zero;
  };
  const s64 y = StagedY::kFirst + line * StagedY::kStep;
  if (y < 0 || y >= Y::kSize) return pad(0, StagedX::kSize);
  pad(0, StagedX::kBegin);
  pad(StagedX::kEnd, StagedX::kSize);

  const AType* const pixels = args.a + image * args.a_stride.batch + (y * X::kSize + StagedX::kFirst) * kInBlock;
#pragma GCC unroll 1
  for (s64 first = 0; first < kSlabChannels; first += kStagedTogether) {
    const AType* __restrict const from = pixels + InImage::channel_offset(slab * kSlabChannels + first);
    if constexpr (kStagedTogether == kSlabChannels && kSlabChannels == kInBlock && StagedX::kStep == 1) {
      for (s64 i = s64{StagedX::kBegin} * kInBlock; i < s64{StagedX::kEnd} * kInBlock; ++i) to[i] = shifted(from[i]);
    } else {
#pragma GCC unroll 1
      for (s64 x = StagedX::kBegin; x < StagedX::kEnd; ++x) {
        for (s64 i = 0; i < kStagedTogether; ++i) {
          to[x * kSlabChannels + first + i] = shifted(from[x * StagedX::kStep * kInBlock + i]);
        }
      }
    }
  }
}

extern "C" void qtune_pack(const Arguments* args, s64 begin, s64 end) {
  for (s64 item = begin; item < end; ++item) Conv(*args, item / panels_of(*args)).pack_panel(item % panels_of(*args));
}

extern "C" void qtune_stage(const Arguments* args, s64 begin, s64 end) {
  if (kInPlace || kOnStack) return;
  for (s64 line = begin * kStageLines; line < min(end * kStageLines, args->batch * StagedY::kSize); ++line) {
    for (s64 slab = 0; slab < kSlabs; ++slab) stage_line(*args, line / StagedY::kSize, slab, line % StagedY::kSize);
  }
}

extern "C" void qtune_conv(const Arguments* args, s64 begin, s64 end) { gemm<Conv>(*args, begin, end); }

}  // namespace qtune
