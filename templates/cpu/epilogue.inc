// From sums to outputs, some vectors of channels at a time.
#pragma once

#include "templates/cpu/channels.inc"
#include "templates/cpu/quantize.inc"

namespace qtune {

inline s32 weight_zero(const Arguments& args, s64 channel) {
  if (kWZero == ZeroPoint::none) return 0;
  return args.w_zero[kWZero == ZeroPoint::channel ? channel : 0];
}

/// What the epilogue needs of kLanes output channels from `first` on, of which `count` or all exist.
struct Columns {
  s64 first;
  s64 count;
  Vector<u32> offset{};  // where sums start. A kernel adds what its zero points need.
  Vector<f32> multiplier{};
  Vector<f32> bias{};

  Columns() = default;
  Columns(const Arguments& args, s64 first_channel, s64 channels) : first(first_channel), count(channels) {
    if (kBiasI32) offset = bits_as<Vector<u32>>(load_lanes(args.bias_i32 + first, count));
    if (kSame<OutType, s32>) return;
    const auto w_scale = args.w_scale_per_channel == 0 ? splat(*args.w_scale) : load_lanes(args.w_scale + first, count);
    multiplier = in_working_units(args, *args.a_scale * w_scale);
    if (kBiasF32) bias = in_working_units(args, load_lanes(args.bias_f32 + first, count));
  }

  Vector<u32> weight_zeros(const Arguments& args) const {
    if (kWZero != ZeroPoint::channel) return splat<u32>(weight_zero(args, 0));
    return __builtin_convertvector(load_lanes(args.w_zero + first, count), Vector<u32>);
  }
};

/// Where a vector of sums goes.
struct Target {
  Place place;
  const Columns& columns;
};

/// What a step sees of one vector. templates/epilogue.inc has the interface.
struct Outputs {
  static constexpr int kCount = 1;
  static constexpr bool kOnlyReads = false;

  struct Elements {
    Vector<f32> operator[](int) const { return vector; }
    Vector<f32> vector;
  };

  static Vector<f32> splat(f32 value) { return qtune::splat(value); }
  static Vector<f32> fma(Vector<f32> a, Vector<f32> b, Vector<f32> c) { return qtune::fma(a, b, c); }
  s64 row() const { return to.place.outer; }

  template <class T>
  __attribute__((always_inline)) Elements read(const T* tensor, const Strides& strides) const {
    if (!to.place.exists) return {Vector<f32>{}};
    return {
        to_float(load_channels<OutImage>(tensor + to.place.offset_in(strides), to.columns.first, to.columns.count))};
  }

  __attribute__((always_inline)) Elements read_channels(const f32* vector) const {
    return {load_lanes(vector + to.columns.first, to.columns.count)};
  }

  const Target& to;
  Vector<f32> reals[kCount];
};

/// Outputs whose `read` only prefetches. The compiler drops the steps' arithmetic on them, as nothing uses it.
struct PrefetchingOutputs {
  static constexpr int kCount = 1;
  static constexpr bool kOnlyReads = true;

  static f32 splat(f32 value) { return value; }
  static f32 fma(f32 a, f32, f32) { return a; }
  s64 row() const { return place.outer; }

  template <class T>
  __attribute__((always_inline)) const f32* read(const T* tensor, const Strides& strides) const {
    __builtin_prefetch(tensor + place.offset_in(strides) + channel);
    return reals;
  }

  /// All rows read the same vector, so it needs no prefetch.
  const f32* read_channels(const f32*) const { return reals; }

  const Place& place;
  s64 channel;
  f32 reals[kCount] = {};
};

/// What all channels share. A local copy tells the compiler that no output overwrites it.
class Epilogue {
 public:
  explicit Epilogue(const Arguments& args)
      : out_(args.out),
        factor_steps_(args),
        value_steps_(args),
        last_factor_(kScalesLast ? 1 / args.out_scale : 1),
        lo_(kClamp ? args.lo : kLowest<OutType>),
        hi_(kClamp ? args.hi : kHighest<OutType>),
        quantizer_(lo_, hi_, args.out_zero) {}

  /// Stores leave in order, so one that misses holds up all the others.
  template <int kChannels>
  __attribute__((always_inline)) void prefetch(const Place& place, s64 first) const {
    for (s64 i = 0; OutImage::kContiguous && i < kChannels; i += 64 / sizeof(OutType)) {
      __builtin_prefetch(out_ + place.out + first + i, 1);
      PrefetchingOutputs outputs{place, first + i};
      value_steps_.apply(outputs);
    }
  }

  /// Up to four vectors. `where(i)` gives one's Target, and `together` says that they lie end to end and all exist.
  template <int kCount, class Where>
  __attribute__((always_inline)) void store(const Vector<Sum> (&sums)[kCount], bool together, Where where) const {
    if constexpr (sizeof(OutType) == 1) {
      Vector<f32> reals[kCount];
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) reals[i] = real_of(sums[i], where(i));
      const Vector<u32> bytes = quantizer_(reals);
      if (together) {
        const Target first = where(0);
        return static_cast<void>(
            __builtin_memcpy(out_ + first.place.out + first.columns.first, &bytes, kCount * kLanes));
      }
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) put<u8>(where(i), quarter_of(bytes, i));
    } else {
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) {
        if (kSame<OutType, s32>) put<Sum>(where(i), sums[i]);
        if (kSame<OutType, f16>) put<u16>(where(i), to_half(clamp(real_of(sums[i], where(i)))));
        if (kSame<OutType, f32>) put<f32>(where(i), clamp(real_of(sums[i], where(i))));
      }
    }
  }

 private:
  __attribute__((always_inline)) Vector<f32> real_of(Vector<Sum> sums, const Target& to) const {
    using Signed = Vector<Choose<kSame<Sum, u32>, s32, f32>>;
    Outputs outputs{to, {__builtin_convertvector(bits_as<Signed>(sums), Vector<f32>)}};
    Vector<f32>& real = outputs.reals[0];
    factor_steps_.apply(outputs);
    real = fma(real, to.columns.multiplier, kBiasF32 ? to.columns.bias : Vector<f32>{});
    value_steps_.apply(outputs);
    return kScalesLast ? real * last_factor_ : real;
  }

  /// These keep NaN.
  Vector<f32> clamp(Vector<f32> real) const {
    if (!kClamp) return real;
    real = real < splat(lo_) ? splat(lo_) : real;
    return real > splat(hi_) ? splat(hi_) : real;
  }

  template <class T>
  __attribute__((always_inline)) void put(const Target& to, const Vector<T>& values) const {
    if (to.place.exists) store_channels<T>(out_ + to.place.out, to.columns.first, to.columns.count, values);
  }

  OutType* out_;
  FactorSteps factor_steps_;
  ValueSteps value_steps_;
  f32 last_factor_;
  f32 lo_;
  f32 hi_;
  Quantizer quantizer_;
};

}  // namespace qtune
