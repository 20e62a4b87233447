// pool on the CPU. pool.cpp gives the constants, and templates/pool.inc has the vocabulary.
//
// A lane is a channel. A block of kVectors vectors stays in registers while the window's taps pass. If the channels
// do not fill the last vector, it is read from further back, and only its new lanes are stored.
#pragma once

#include "templates/cpu/quantize.inc"
#include "templates/pool.inc"

namespace qtune {

template <class T>
using Channels = typename VectorOf<T, kWidth>::Type;

constexpr s64 kChannelVectors = (kChannels + kWidth - 1) / kWidth;
constexpr s64 kChannelBlocks = (kChannelVectors + kVectors - 1) / kVectors;
constexpr s64 kReadWidth = kChannels < kWidth ? kChannels : kWidth;
constexpr s64 kLastWidth = kChannels - (kChannelVectors - 1) * kWidth;

// A Reduction says what is held for a vector of channels, and how inputs become that and that becomes outputs. They
// are templates, so that only the one that is used must suit the types.

template <class In>
struct ByteMaximum {
  using Held = Channels<In>;

  static Held start() { return Held{} + static_cast<In>(kLowest<In>); }
  static Held take(Channels<In> inputs) { return inputs; }
  static Held combine(Held one, Held other) { return one > other ? one : other; }
  static Channels<In> finish(const Arguments&, const Window&, Held held) { return held; }
};

template <class In>
struct FloatMaximum {
  using Held = Channels<s32>;

  static Held start() { return Held{} + kLowestRank; }
  static Held take(Channels<In> inputs) { return rank_of<Held, Channels<u32>>(bits_as<Held>(inputs)); }
  static Held combine(Held one, Held other) { return one > other ? one : other; }
  static Channels<In> finish(const Arguments&, const Window&, Held held) {
    return bits_as<Channels<In>>(bits_of_rank<Held, Channels<u32>>(held));
  }
};

template <class In>
struct Average {
  using Held = Vector<Choose<kSame<In, f32>, f32, s32>>;

  static Held start() { return Held{}; }
  static Held take(Vector<In> inputs) {
    if constexpr (kSame<In, f32>) {
      return inputs;
    } else {
      return widen(inputs);
    }
  }
  static Held combine(Held one, Held other) { return one + other; }

  QTUNE_ALWAYS_INLINE static auto finish(const Arguments& args, const Window& window, Held sum) {
    if constexpr (!kSame<In, f32>) sum -= window.zero_points(args);
    const Vector<f32> reals[1] = {__builtin_convertvector(sum, Vector<f32>) * window.multiplier(args)};
    if constexpr (kSame<OutType, f32>) {
      return reals[0];
    } else {
      return quarter_of(Quantizer(kLowest<OutType>, kHighest<OutType>, args.out_zero)(reals), 0);
    }
  }
};

using Reduction = Choose<!kIsMax, Average<AType>, Choose<kOfFloats, FloatMaximum<AType>, ByteMaximum<AType>>>;
using Block = Reduction::Held[kVectors];

/// The first channel that a vector reads. One past the last repeats the last.
inline s64 channel_of(s64 vector) {
  return kChannels % (kVectors * kWidth) == 0 ? vector * kWidth : min(vector * kWidth, kChannels - kReadWidth);
}

/// The taps from `first_x` up to `end_x` of a row, which are all of one run.
QTUNE_ALWAYS_INLINE void add_run(const AType* row, s64 first_x, s64 end_x, s64 first_vector, Block& total) {
  Block run;
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) run[v] = Reduction::start();
#pragma GCC unroll 4
  for (s64 tap = first_x; tap < end_x; ++tap) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      Channels<AType> inputs{};
      __builtin_memcpy(&inputs, row + Window::tap_offset(0, tap) + channel_of(first_vector + v),
                       kReadWidth * sizeof(AType));
      run[v] = Reduction::combine(run[v], Reduction::take(inputs));
    }
  }
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) total[v] = Reduction::combine(total[v], run[v]);
}

/// If the window is known to be whole, its loops have constant bounds and are unrolled.
template <bool kIsWhole>
QTUNE_ALWAYS_INLINE void pool_window(const Arguments& args, const AType* image, const Window& window, s64 first_vector,
                                     OutType* pixel) {
  const s64 first_x = kIsWhole ? 0 : window.x.first_tap;
  const s64 end_x = kIsWhole ? X::kTaps : window.x.end_tap;
  Block total;
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) total[v] = Reduction::start();
  for (s64 tap_y = kIsWhole ? 0 : window.y.first_tap; tap_y < (kIsWhole ? Y::kTaps : window.y.end_tap); ++tap_y) {
    const AType* const row = image + window.offset() + Window::tap_offset(tap_y, 0);
    for (s64 run_x = 0; run_x < X::kTaps; run_x += kRun) {
      add_run(row, run_x > first_x ? run_x : first_x, min(run_x + kRun, end_x), first_vector, total);
    }
  }

#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) {
    const s64 vector = first_vector + v;
    const auto outputs = Reduction::finish(args, window, total[v]);
    if (kChannels % (kVectors * kWidth) == 0 || vector < kChannelVectors - 1) {
      __builtin_memcpy(pixel + vector * kWidth, &outputs, sizeof outputs);
    } else if (vector == kChannelVectors - 1) {
      const auto* const new_lanes = reinterpret_cast<const OutType*>(&outputs) + (kReadWidth - kLastWidth);
      __builtin_memcpy(pixel + vector * kWidth, new_lanes, kLastWidth * sizeof(OutType));
    }
  }
}

/// Items are [image][row][tile of kTileW pixels][group of kBlockC blocks of channels].
extern "C" void qtune_pool(const Arguments* arguments, s64 begin, s64 end) {
  constexpr s64 kTilesW = (X::kOutputs + kTileW - 1) / kTileW;
  constexpr s64 kGroups = (kChannelBlocks + kBlockC - 1) / kBlockC;
  const Arguments args = *arguments;  // tells the compiler that no output overwrites them
  for (s64 item = begin; item < end; ++item) {
    const s64 line = item / kGroups / kTilesW;
    const s64 y = line % Y::kOutputs;
    const s64 first_x = item / kGroups % kTilesW * kTileW;
    const s64 first_block = item % kGroups * kBlockC;
    const AType* const image = args.a + line / Y::kOutputs * args.a_stride.batch;
    OutType* const out = args.out + line / Y::kOutputs * args.out_stride.batch + y * X::kOutputs * kChannels;
    const Reach<Y> along_y(y);
#pragma GCC unroll 1
    for (s64 x = first_x; x < min(first_x + kTileW, X::kOutputs); ++x) {
      const Window window{along_y, Reach<X>(x)};
#pragma GCC unroll 1
      for (s64 block = first_block; block < min(first_block + kBlockC, kChannelBlocks); ++block) {
        if (window.y.is_whole() && window.x.is_whole()) {
          pool_window<true>(args, image, window, block * kVectors, out + x * kChannels);
        } else {
          pool_window<false>(args, image, window, block * kVectors, out + x * kChannels);
        }
      }
    }
  }
}

}  // namespace qtune
