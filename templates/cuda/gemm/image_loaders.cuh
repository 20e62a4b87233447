// Loaders that gather each tile of the im2col matrix from an image. Padding counts as the input's zero point.
#pragma once

#include "templates/convolution.inc"
#include "templates/cuda/gemm/loaders.cuh"

namespace qtune {

/// Where tap 0 of a row of the product lies, which may be outside the image.
struct Window {
  const u8* from;
  s32 y;
  s32 x;
};

__device__ inline Window window_of(const Arguments& args, const SlabPhase& product, s64 row) {
  const Position position = position_of(min(row, args.batch * kPositions - 1));
  const s32 y = product.y.input(position.y);
  const s32 x = product.x.input(position.x);
  const u8* const image = reinterpret_cast<const u8*>(args.a) + position.image * args.a_stride.batch;
  return {opaque(image + InImage::pixel_offset(y * X::kSize + x)), y, x};
}

template <class Axis>
constexpr bool kLeavesImage = kTransposed || Axis::kPad > 0 ||
                              (Axis::kOutputs - 1) * Axis::kStride + (Axis::kTaps - 1) * Axis::kDilation >= Axis::kSize;

template <class Axis>
__device__ inline bool is_inside(s32 at) {
  return !kLeavesImage<Axis> | (static_cast<u32>(at) < Axis::kSize);
}

__device__ inline u32 padding_word(const Arguments& args) {
  return kAZero ? *reinterpret_cast<const u8*>(args.a_zero) * kOnes : 0;
}

/// K runs over [tap][kTapBytes], a tap's channels padded to whole accesses of kGrain bytes. Where a pixel's channels
/// lie together for less than a chunk, neighbouring threads take neighbouring pixels.
class ImageLoader : public Share<kTileM, !InImage::kContiguous && (kInBlock < 16)> {
 public:
  static constexpr bool kCopies = kGrain > 1;

  __device__ ImageLoader(const Arguments& args, const SlabPhase& product, const Block& block)
      : product_(product),
        k_(block.first_k + 16 * chunk()),
        zeros_(padding_word(args)),
        aligned_((reinterpret_cast<u64>(args.a) | args.a_stride.batch) % kGrain == 0) {
#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
      windows_[i] = window_of(args, product, block.first_row + row(i));
      if constexpr (kMasks) masks_[i] = mask_of(windows_[i]);
    }
  }

  __device__ bool aligned() const { return aligned_; }
  __device__ void next() { k_ += kTileK; }

  template <class Sink>
  __device__ void fetch(Sink& sink) const {
    if constexpr (kCopies) {
#pragma unroll
      for (int byte = 0; byte < 16; byte += kGrain) {
        const Tap tap = tap_at(k_ + byte, kGrain);
        const auto offset = tap.offset(0);
#pragma unroll
        for (int i = 0; i < kChunks; ++i) {
          if constexpr (kAZero && kPadded) {
            sink.template copy_or<kGrain>(i, byte, windows_[i].from + offset, meets_image(i, tap), zeros_);
          } else {
            sink.template copy<kGrain>(i, byte, windows_[i].from + offset, meets_image(i, tap));
          }
        }
      }
    } else {
#pragma unroll
      for (int i = 0; i < kChunks; ++i) sink.put(i, gather(i));
    }
  }

  /// Where this is only for misaligned tensors, it is rolled up to stay small.
  __device__ Chunk gather(int i) const {
    Chunk chunk{};
#pragma unroll(kGrain == 1 ? 4 : 1)
    for (int first = 0; first < 16; first += 4) {
      const Tap tap = tap_at(k_ + first, 4);
      const bool inside = meets_image(i, tap);
      u32 word = inside ? 0 : zeros_;
#pragma unroll
      for (int byte = 0; byte < 4 && byte < kSlabChannels; ++byte) {
        const bool is_channel = kTapBytes == kSlabChannels || kTapBytes == 4 || tap.channel + byte < kSlabChannels;
        if (inside && is_channel) word |= u32{__ldg(windows_[i].from + tap.offset(byte))} << (8 * byte);
      }
      push(chunk, word);
    }
    return chunk;
  }

 private:
  static constexpr bool kPadded = kLeavesImage<Y> || kLeavesImage<X>;
  static constexpr bool kMasks = kPadded && !kTransposed && Y::kTaps * X::kTaps <= 32;

  /// An element of K, relative to what a row's tap 0 meets.
  struct Tap {
    u32 index;
    s32 y;
    s32 x;
    u32 channel;  // in the slab
    u32 first_channel;
    bool exists;

    __device__ Choose<kTransposed, s32, u32> offset(int further) const {
      return InImage::pixel_offset(y * X::kSize + x) + InImage::channel_offset(first_channel + channel + further);
    }
  };

  /// For an access of `bytes`. Past the last tap the weights count as nothing, so the last elements will do.
  __device__ Tap tap_at(u32 k, u32 bytes) const {
    if (!kTransposed && kK % kTileK != 0) k = min(k, kK - bytes);
    const u32 tap = Y::kMostTaps * X::kMostTaps == 1 ? 0 : k / kTapBytes;
    const s32 y = product_.x.divide(tap);
    const s32 x = tap - y * product_.x.taps;
    const bool exists = !kTransposed || k < static_cast<u32>(product_.taps() * kTapBytes);
    const u32 first_channel = product_.slab * kSlabChannels;
    return {tap, y * Y::kTapReach, x * X::kTapReach, k - tap * kTapBytes, first_channel, exists};
  }

  /// A bit for each tap that meets the image, which makes the test in the main loop one instruction.
  __device__ static u32 mask_of(const Window& window) {
    u32 row = 0;
    u32 mask = 0;
#pragma unroll
    for (int x = 0; x < X::kTaps; ++x) row |= u32{is_inside<X>(window.x + x * X::kDilation)} << x;
#pragma unroll
    for (int y = 0; y < Y::kTaps; ++y) mask |= is_inside<Y>(window.y + y * Y::kDilation) ? row << y * X::kTaps : 0;
    return mask;
  }

  __device__ bool meets_image(int i, const Tap& tap) const {
    if (kMasks) return (masks_[i] & 1u << tap.index) != 0;
    return tap.exists & is_inside<Y>(windows_[i].y + tap.y) & is_inside<X>(windows_[i].x + tap.x);
  }

  SlabPhase product_;
  Window windows_[kChunks];
  u32 masks_[kChunks];
  u32 k_;
  u32 zeros_;
  bool aligned_;
};

/// For a first layer, whose pixels are a few bytes at any alignment. K runs over [row of taps][kTapBytes], since a row
/// of taps lies together. A chunk is cut from five aligned words, each of which is wholly in a row of the image or
/// wholly padding.
class TapRowLoader : public Share<kTileM, true> {
 public:
  static constexpr int kFetched = 2 * kChunks;
  static constexpr bool kCopies = false;

  __device__ TapRowLoader(const Arguments& args, const SlabPhase& product, const Block& block)
      : tap_row_((block.first_k + 16 * chunk()) / kTapBytes),
        zeros_(padding_word(args)),
        aligned_((reinterpret_cast<u64>(args.a) | args.a_stride.batch) % 4 == 0) {
    const s32 first = 16 * chunk() % kTapBytes;
#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
      const Window window = window_of(args, product, block.first_row + row(i));
      const s32 byte = window.x * kChannels + first;
      rows_[i] = {opaque(window.from + first - (byte & 3)), window.y, 0, 0x3210 + (byte & 3) * 0x1111u};
#pragma unroll
      for (int word = 0; word < kWords; ++word) {
        const s32 at = (byte & ~3) + 4 * word;
        if (static_cast<u32>(at) < kLineBytes && at < (window.x + X::kTaps) * kChannels) rows_[i].words |= 2 << word;
      }
    }
  }

  __device__ bool aligned() const { return aligned_; }
  __device__ void next() { tap_row_ += kTileK / kTapBytes; }

  template <class Sink>
  __device__ void fetch(Sink& sink) const {
#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
#pragma unroll
      for (int word = 0; word < 5; ++word) {
        sink.template copy_or<4>(2 * i + word / 4, word % 4 * 4, from(i) + 4 * word, word < kWords && exists(i, word),
                                 zeros_);
      }
    }
  }

  __device__ Chunk arrange(const Chunk* fetched, int i) const {
    const u32* const words = fetched[2 * i].word;
    Chunk chunk;
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      chunk.word[word] =
          permute(words[word], word < 3 ? words[word + 1] : fetched[2 * i + 1].word[0], rows_[i].selector);
    }
    return chunk;
  }

  __device__ Chunk gather(int i) const {
    Chunk chunk{};
    u32 low = 0;
#pragma unroll 1
    for (int word = 0; word < 5; ++word) {
      const u32 high = exists(i, word) ? gather_bytes(from(i) + 4 * word, 1, 4).word[0] : zeros_;
      push(chunk, permute(low, high, rows_[i].selector));
      low = high;
    }
    return chunk;
  }

 private:
  static constexpr u32 kLineBytes = u32{X::kSize} * kChannels;
  static constexpr int kWords = X::kTaps * kChannels < 14 ? (X::kTaps * kChannels + 6) / 4 : 5;

  struct Row {
    const u8* from;
    s32 y;
    u32 words;     // from bit 1 on, one for each that is needed and lies in the image
    u32 selector;  // shifts the chunk into place
  };

  __device__ u32 lines_on() const { return (kK % kTileK == 0 ? tap_row_ : min(tap_row_, Y::kTaps - 1)) * Y::kDilation; }
  __device__ const u8* from(int i) const { return rows_[i].from + u64{lines_on()} * kLineBytes; }
  __device__ bool exists(int i, int word) const {
    return (opaque(is_inside<Y>(rows_[i].y + lines_on()) ? rows_[i].words : 0) & 2 << word) != 0;
  }

  Row rows_[kChunks];
  u32 tap_row_;
  u32 zeros_;
  bool aligned_;
};

}  // namespace qtune
