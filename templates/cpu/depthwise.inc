// A filter for each channel, in every layout, on the CPU. depthwise.cpp gives the constants.
//
// A lane is a channel. The inputs of kTileH x kTileW outputs are converted once into a window on the stack, padding
// included, so that the loop over taps has no branch and knows no layout. What they become is a Math's affair.
//
// The packed layout is [vector of channels][row of taps][step][kLanes], and each vector ends in sum(w - w_zero).
#pragma once

#include "templates/convolution.inc"
#include "templates/cpu/epilogue.inc"
#include "templates/cpu/gemm/dot.inc"

namespace qtune {

/// A multiply-add of floats is one instruction on every processor, and exact here: 256 products of 8 and 9 bits stay
/// under 2^24.
struct FloatMath {
  using Lane = f32;
  static constexpr u32 kShift = 0;

  static Vector<f32> next(Vector<f32> /*before*/, Vector<AType> input) { return to_float(input); }
  static void add_weight(f32& step, s32 weight) { step = weight; }
  static Vector<f32> start(Vector<u32> /*offset*/) { return Vector<f32>{}; }
  static void multiply(Vector<f32>& sum, Vector<f32> a, Vector<f32> w) { sum = exact_multiply_add(a, w, sum); }
  static Vector<u32> finish(Vector<f32> sum, Vector<u32> offset) { return to_integer(sum) + offset; }
};

/// With VNNI, a lane holds an input and the three to its left as u8, so that a step takes four taps.
struct ByteMath {
  using Lane = u32;
  static constexpr u32 kShift = kSame<AType, s8> ? 128 : 0;

  template <class Bytes>
  static Vector<u32> next(Vector<u32> before, Bytes input) {
    return before << 8 | (bits_as<Vector<u32>>(widen(bits_as<Vector<u8>>(input))) ^ kShift);
  }
  static void add_weight(u32& step, s32 weight) { step = step << 8 | static_cast<u8>(weight); }
  static Vector<u32> start(Vector<u32> offset) { return offset; }
  static void multiply(Vector<u32>& sum, Vector<u32> a, Vector<u32> w) { dot(sum, a, w); }
  static Vector<u32> finish(Vector<u32> sum, Vector<u32> /*offset*/) { return sum; }
};

/// Of f32 operands. The taps are taken by y and then by x, which is the order that defines such a sum.
struct RoundingMath {
  using Lane = f32;
  static constexpr u32 kShift = 0;

  static Vector<f32> next(Vector<f32> /*before*/, Vector<f32> input) { return input; }
  static void add_weight(f32& step, f32 weight) { step = weight; }
  static Vector<f32> start(Vector<u32> /*offset*/) { return Vector<f32>{}; }
  static void multiply(Vector<f32>& sum, Vector<f32> a, Vector<f32> w) { sum = fma(a, w, sum); }
  static Vector<f32> finish(Vector<f32> sum, Vector<u32> /*offset*/) { return sum; }
};

using Math = Choose<kSame<AType, f32>, RoundingMath, Choose<kStepTaps == 1, FloatMath, ByteMath>>;
using Lanes = Vector<Math::Lane>;

constexpr s64 kRowSteps = (X::kTaps + kStepTaps - 1) / kStepTaps;
constexpr s64 kSteps = Y::kTaps * kRowSteps;
constexpr s64 kChannelVectors = (kN + kLanes - 1) / kLanes;

/// Along an axis the window is kSpans spans of inputs, a dilation apart: one for each tap if taps lie too far apart
/// to share inputs, else one for all. From tap to tap is kTapStep in it.
using Window = Lanes[WindowY::kSpans * WindowY::kSpan][WindowX::kSpans * WindowX::kSpan];

inline Lanes* packed_steps(const Arguments& args, s64 vector) {
  return static_cast<Lanes*>(args.packed) + vector * (kSteps + 1);
}

inline AType activation_zero(const Arguments& args) { return kAZero ? *args.a_zero : 0; }

/// A tile's walk, a few pixels of each row, is one that no hardware prefetcher follows. So each input and output asks
/// for the one a tile further down, if the image is too large to be in L2 already.
template <s64 kRowBytes, s64 kRows>
inline void prefetch_below(const void* element) {
  if (!kStreams || !InImage::kContiguous) return;
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<u64>(element) + kRows * kRowBytes), 0, 2);
}

/// Where one lane holds a whole row of taps, a stride passes over some of the window.
constexpr bool is_read(u64 x) {
  return kStepTaps < X::kTaps || kStepTaps == 1 || x % X::kStride == (X::kTaps - 1) % X::kStride;
}

static void stage_span(const AType* line, s64 first_x, s64 channel, Vector<AType> zero, Lanes* to) {
  const s64 begin = line == nullptr ? WindowX::kSpan : min(-first_x, WindowX::kSpan);
  const s64 end = min(X::kSize - first_x, WindowX::kSpan);
  Lanes lanes{};
  s64 i = 0;
#pragma GCC unroll 1
  for (; i < begin; ++i) to[i] = lanes = Math::next(lanes, zero);
#pragma GCC unroll 4
  for (; i < end; ++i) {
    const AType* const pixel = line + (first_x + i) * kInBlock;
    prefetch_below<X::kSize * kInBlock * sizeof(AType), kTileH * Y::kStride>(pixel + channel);
    lanes = Math::next(lanes, load_channels<InImage>(pixel, channel, kN - channel));
    if (is_read(i)) to[i] = lanes;
  }
#pragma GCC unroll 1
  for (; i < WindowX::kSpan; ++i) to[i] = lanes = Math::next(lanes, zero);
}

static void stage(const Arguments& args, const Position& first, s64 channel, Window& window) {
  const AType* const image = args.a + first.image * args.a_stride.batch;
  const auto zero = splat(activation_zero(args));
  const SlabPhase whole(0);
#pragma GCC unroll 1
  for (s64 row = 0; row < WindowY::kSpans * WindowY::kSpan; ++row) {
    const s64 y = whole.y.input(first.y) + row / WindowY::kSpan * Y::kDilation + row % WindowY::kSpan;
    const AType* const line = y >= 0 && y < Y::kSize ? image + y * X::kSize * kInBlock : nullptr;
#pragma GCC unroll 1
    for (s64 span = 0; span < WindowX::kSpans; ++span) {
      stage_span(line, whole.x.input(first.x) + span * X::kDilation, channel, zero,
                 &window[row][span * WindowX::kSpan]);
    }
  }
}

/// kPixels neighbours, of which the first is output (y, x) of the window.
inline void add_taps(const Window& window, const Lanes* weights, s64 y, s64 x, Lanes (&sums)[kPixels]) {
#pragma GCC unroll 3
  for (s64 tap_y = 0; tap_y < Y::kTaps; ++tap_y) {
    const Lanes* const inputs = &window[y * Y::kStride + tap_y * WindowY::kTapStep][x * X::kStride];
#pragma GCC unroll 7
    for (s64 step = 0; step < kRowSteps; ++step) {
      const s64 last_tap = min((step + 1) * kStepTaps, X::kTaps) - 1;
#pragma GCC unroll 8
      for (s64 i = 0; i < kPixels; ++i) {
        Math::multiply(sums[i], inputs[i * X::kStride + last_tap * WindowX::kTapStep],
                       weights[tap_y * kRowSteps + step]);
      }
    }
  }
}

static void convolve(const Arguments& args, const Position first, s64 vector, const Window& __restrict window) {
  const Epilogue epilogue(args);
  const Lanes* __restrict const weights = packed_steps(args, vector);
  Columns columns(args, vector * kLanes, kN - vector * kLanes);
  columns.offset -= (static_cast<s32>(activation_zero(args)) + Math::kShift) * bits_as<Vector<u32>>(weights[kSteps]);
  const OutType* const out = args.out + columns.first;
  const s64 width = min(kTileW, X::kOutputs - first.x);
#pragma GCC unroll 1
  for (s64 y = 0; y < min(kTileH, Y::kOutputs - first.y); ++y) {
    const Place start = SlabPhase(0).place(args, {first.image, s32(first.y + y), first.x});
#pragma GCC unroll 1
    for (s64 x = 0; x < width; x += kPixels) {
      Lanes sums[kPixels];
#pragma GCC unroll 8
      for (s64 i = 0; i < kPixels; ++i) {
        sums[i] = Math::start(columns.offset);
        prefetch_below<X::kOutputs * kOutBlock * sizeof(OutType), kTileH>(out + start.out + (x + i) * kOutBlock);
      }
      add_taps(window, weights, y, x, sums);
      constexpr int kCount = kPixels < 4 ? kPixels : 4;
#pragma GCC unroll 2
      for (s64 group = 0; group < kPixels; group += kCount) {
        Vector<Sum> whole[kCount];
#pragma GCC unroll 4
        for (s64 i = 0; i < kCount; ++i) whole[i] = Math::finish(sums[min(group + i, kPixels - 1)], columns.offset);
        epilogue.store(whole, false, [&](int i) {
          const s64 pixel = x + group + i;
          const bool exists = group + i < kPixels && (X::kOutputs % kPixels == 0 || pixel < width);
          return Target{{start.out + pixel * kOutBlock, start.outer, s32(start.pixel + pixel * kOutBlock), exists},
                        columns};
        });
      }
    }
  }
}

extern "C" void qtune_pack(const Arguments* args, s64 begin, s64 end) {
  for (s64 channel = begin * kLanes; channel < end * kLanes; ++channel) {
    auto* const to = reinterpret_cast<Math::Lane*>(packed_steps(*args, channel / kLanes)) + channel % kLanes;
    s32 sum = 0;
#pragma GCC unroll 1
    for (s64 tap = 0; tap < kK; ++tap) {
      const auto weight =
          channel < kN ? static_cast<const WType*>(args->w)[channel * kK + tap] - weight_zero(*args, channel) : 0;
      Math::Lane& step = to[(tap / X::kTaps * kRowSteps + tap % X::kTaps / kStepTaps) * kLanes];
      if (tap % X::kTaps % kStepTaps == 0) step = 0;
      Math::add_weight(step, weight);
      if (kSame<Sum, u32>) sum += weight;
    }
    __builtin_memcpy(to + kSteps * kLanes, &sum, sizeof sum);
  }
}

/// Items are [image][tile of rows][block of channels][tile of pixels]. A block is kBlockC vectors.
extern "C" void qtune_depthwise(const Arguments* args, s64 begin, s64 end) {
  Window window;
  for (s64 item = begin; item < end; ++item) {
    const s64 band = item / kTilesW / kChannelBlocks;
    const Position first{band / kTilesH, s32(band % kTilesH * kTileH), s32(item % kTilesW * kTileW)};
    const s64 first_vector = item / kTilesW % kChannelBlocks * kBlockC;
    for (s64 vector = first_vector; vector < min(first_vector + kBlockC, kChannelVectors); ++vector) {
      stage(*args, first, vector * kLanes, window);
      convolve(*args, first, vector, window);
    }
  }
}

}  // namespace qtune
