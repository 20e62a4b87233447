// From sums of raw products to outputs. With zero points,
//
//   sum((a - a_zero) (w - w_zero)) = sum(a w) - w_zero sum(a) - a_zero sum(w - w_zero)
//
// A kernel subtracts the second term, which depends on the row. The third is part of a column's offset.
#pragma once

#include "templates/cuda/ptx.cuh"
#include "templates/tensors.inc"

namespace qtune {

/// What the epilogue needs of one output channel.
struct Column {
  u32 offset;
  f32 multiplier;
  f32 bias;
};

__device__ inline u32 weight_zero(const Arguments& args, s32 channel) {
  if (kWZero == ZeroPoint::none) return 0;
  return args.w_zero[kWZero == ZeroPoint::channel ? channel : 0];
}

/// Only loads, so that a caller can leave them in flight. `finish_column` does the arithmetic.
struct RawColumn {
  u32 weight_sum = 0;

  u32 a_zero = 0;
  u32 bias_i32 = 0;
  f32 a_scale = 0;
  f32 w_scale = 0;
  f32 bias_f32 = 0;
};

__device__ inline RawColumn load_column(const Arguments& args, s32 channel, u32 weight_sum) {
  RawColumn raw{weight_sum};
  if (kAZero) raw.a_zero = *args.a_zero;
  if (!kSame<OutType, s32>) {
    raw.a_scale = *args.a_scale;
    raw.w_scale = args.w_scale[args.w_scale_per_channel != 0 ? channel : 0];
  }
  if (kBiasI32) raw.bias_i32 = args.bias_i32[channel];
  if (kBiasF32) raw.bias_f32 = args.bias_f32[channel];
  return raw;
}

__device__ inline Column finish_column(const Arguments& args, const RawColumn& raw) {
  return {raw.bias_i32 - raw.a_zero * raw.weight_sum, in_working_units(args, raw.a_scale * raw.w_scale),
          kBiasF32 ? in_working_units(args, raw.bias_f32) : 0.0f};
}

/// kCount neighbouring channels of a row, of which `left` or all exist. They move in the widest pieces that the layout
/// keeps together, or one by one where a piece is misaligned or cut short.
template <class T, int kCount, class Layout = OutImage>
class Run {
 public:
  __device__ T& operator[](int i) { return pieces_[i / kPiece].value[i % kPiece]; }

  __device__ void load(const T* row, u32 channel, s32 left) {
#pragma unroll
    for (int first = 0; first < kCount; first += kPiece) {
      const T* const at = row + Layout::channel_offset(channel + first);
      Piece& piece = pieces_[first / kPiece];
      if (is_whole(at, left - first)) {
        piece = *reinterpret_cast<const Piece*>(at);
        continue;
      }
#pragma unroll
      for (int i = 0; i < kPiece; ++i) piece.value[i] = exists(i, left - first) ? at[i] : T{};
    }
  }

  __device__ void store(T* row, u32 channel, s32 left) const {
#pragma unroll
    for (int first = 0; first < kCount; first += kPiece) {
      T* const at = row + Layout::channel_offset(channel + first);
      const Piece& piece = pieces_[first / kPiece];
      if constexpr (sizeof(Piece) >= 4) {
        if (is_whole(at, left - first)) {
          store_global(at, piece);
          continue;
        }
      }
#pragma unroll
      for (int i = 0; i < kPiece; ++i) {
        if (exists(i, left - first)) at[i] = piece.value[i];
      }
    }
  }

 private:
  static constexpr int kWidest = 16 / sizeof(T) < kCount ? 16 / sizeof(T) : kCount;
  static constexpr int kPiece = kTogether < kWidest ? kTogether : kWidest;

  struct alignas(sizeof(T) * kPiece) Piece {
    T value[kPiece];
  };

  __device__ static bool exists(int i, s32 left) { return kColumnsFill<kCount> || (kRunTimeSizes ? i : 0) < left; }
  __device__ static bool is_whole(const T* at, s32 left) {
    return exists(kPiece - 1, left) && (kPiece == 1 || is_aligned(at, sizeof(Piece)));
  }

  Piece pieces_[kCount / kPiece];
};

/// Clamps and converts. An integer output clamps with fmaxf, which turns NaN into lo; a float one keeps NaN.
template <class Out>
__device__ inline Out convert(const Arguments& args, f32 real) {
  if constexpr (sizeof(Out) == 1) {
    const f32 zero = args.out_zero;
    if (kScalesLast) real *= 1 / args.out_scale;
    real = fminf(fmaxf(real, (kClamp ? args.lo : kLowest<Out>)-zero), (kClamp ? args.hi : kHighest<Out>)-zero);
    // Adding 1.5 x 2^23 rounds to even and leaves the integer in the low bits, at four times the rate of a cvt.
    return static_cast<Out>(__float_as_int(real + 12582912.0f) + args.out_zero);
  } else {
    if (kClamp) real = real < args.lo ? args.lo : real;
    if (kClamp) real = real > args.hi ? args.hi : real;
    if constexpr (kSame<Out, f16>) {
      return to_half(real);
    } else {
      return real;
    }
  }
}

/// What a step sees of a run. templates/epilogue.inc has the interface.
template <int kLength>
struct Outputs {
  static constexpr int kCount = kLength;
  static constexpr bool kOnlyReads = false;

  __device__ static f32 splat(f32 value) { return value; }
  __device__ static f32 fma(f32 a, f32 b, f32 c) { return fmaf(a, b, c); }
  __device__ s64 row() const { return place.outer; }

  template <class T>
  __device__ Run<T, kCount> read(const T* tensor, const Strides& strides) const {
    Run<T, kCount> run;
    run.load(tensor + place.offset_in(strides), channel, left);
    return run;
  }

  __device__ auto read_channels(const f32* vector) const {
    Run<f32, kCount, Image<kOutChannels, 1, kOutChannels>> run;
    run.load(vector, channel, left);
    return run;
  }

  Place place;
  s32 channel;
  s32 left;
  f32 reals[kCount];
};

/// Finishes and stores kCount outputs of one row. The first exists, and its product has `left` from there on.
template <int kCount>
__device__ inline void store_outputs(const Arguments& args, const Place& place, s32 channel, s32 left,
                                     const Sum (&sums)[kCount], const Column (&columns)[kCount]) {
  Outputs<kCount> outputs{place, channel, left};
  f32(&reals)[kCount] = outputs.reals;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    reals[i] = kSame<Sum, f32> ? sums[i] : static_cast<f32>(static_cast<s32>(sums[i] + columns[i].offset));
  }
  FactorSteps(args).apply(outputs);
#pragma unroll
  for (int i = 0; i < kCount; ++i) reals[i] = fmaf(reals[i], columns[i].multiplier, columns[i].bias);
  ValueSteps(args).apply(outputs);

  Run<OutType, kCount> out;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    out[i] = kSame<OutType, s32> ? static_cast<OutType>(sums[i] + columns[i].offset) : convert<OutType>(args, reals[i]);
  }
  out.store(args.out + place.out, channel, left);
}

}  // namespace qtune
