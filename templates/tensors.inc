// Sizes and addresses, for kernels of every operator and target. A kernel computes matrix products: a row of one is a
// row of a matmul or a pixel of a convolution, and its kN columns are neighbouring output channels.
#pragma once

namespace qtune {

/// Of products of operands. Integers wrap.
using Sum = Choose<kSame<AType, f32>, f32, u32>;

/// batch_matmul gives these at run time, and its kN and kK are only what the kernel was tuned for. The argument of any
/// other operator has no such members.
template <bool kGiven = kRunTimeSizes>
struct RunTime {
  template <class Args>
  QTUNE_INLINE explicit RunTime(const Args& args)
      : batch(args.batch), heads(args.heads), columns(args.n), depth(args.k), w_stride(args.w_stride) {}

  s64 batch, heads, columns, depth;
  Strides w_stride;
};

template <>
struct RunTime<false> {
  QTUNE_INLINE explicit RunTime(const Arguments&) {}

  s64 batch = 1, heads = 1, columns = kN, depth = kK;
  Strides w_stride{0, 0, kWeightsKN ? kN : kK};
};

QTUNE_INLINE s32 columns_of(const Arguments& args) { return RunTime<>(args).columns; }
QTUNE_INLINE s32 depth_of(const Arguments& args) { return RunTime<>(args).depth; }
QTUNE_INLINE s64 matrices_of(const Arguments& args) { return RunTime<>(args).batch * RunTime<>(args).heads; }

template <int kCount>
constexpr bool kColumnsFill = !kRunTimeSizes && kN % kCount == 0;

/// An image is [channels / kBlock][kPixels][kBlock]. A matmul's row is an image of one pixel.
template <s32 kChannels, s32 kPixels, s32 kBlock>
struct Image {
  static constexpr bool kContiguous = kPixels == 1 || kBlock >= kChannels;  // a pixel's channels are

  QTUNE_INLINE static s32 pixel_offset(s32 pixel) { return pixel * kBlock; }
  QTUNE_INLINE static u32 channel_offset(u32 channel) {
    return kContiguous ? channel : channel / kBlock * (kPixels * kBlock) + channel % kBlock;
  }
};

using OutImage = Image<kOutChannels, kOutPixels, kOutBlock>;

/// A product's columns come in runs of this power of two, which lie together and are aligned to their length.
constexpr s32 kTogether = (kN | kOutBlock) & -(kN | kOutBlock);

constexpr bool kHasSteps = !FactorSteps::kIsEmpty || !ValueSteps::kIsEmpty;

/// Where channel 0 of a product's row lies, in elements. Only steps read `outer` and `pixel`.
struct Place {
  s64 out;
  s64 outer;  // a convolution's image, or a matmul's row, counted through all of its matrices
  s32 pixel;  // the offset within that image
  bool exists;

  /// The same place in another tensor of the output's shape. No step reads one of batch_matmul's.
  QTUNE_INLINE s64 offset_in(const Strides& strides) const {
    return kImages ? outer * strides.batch + pixel : outer * strides.row;
  }
};

/// Of one of batch_matmul's matrices, counted along heads first.
QTUNE_INLINE s64 matrix_offset(const Arguments& args, const Strides& stride, u32 matrix) {
  const u32 heads = RunTime<>(args).heads;
  return kRunTimeSizes ? matrix / heads * stride.batch + matrix % heads * stride.head : 0;
}

}  // namespace qtune
