// A formula's arithmetic on vectors of kLanes. tasks/formula/math.inc lists what is supplied here.
#pragma once

#include "templates/cpu/vector.inc"

namespace qtune::math {

using Real = Vector<f32>;
using Whole = Vector<s32>;
using Bits = Vector<u32>;

QTUNE_ALWAYS_INLINE Real splat(f32 value) { return qtune::splat(value); }
QTUNE_ALWAYS_INLINE Whole splat(s32 value) { return qtune::splat(value); }

template <class To, class From>
QTUNE_ALWAYS_INLINE To cast(From value) {
  return reinterpret_cast<To>(value);
}

using qtune::fma;

QTUNE_ALWAYS_INLINE Real real(Whole x) { return __builtin_convertvector(x, Real); }

#if defined(__AVX2__)

// x86's minimum and maximum give their last source, here x, if the two are equal or either is NaN.
QTUNE_ALWAYS_INLINE Real at_least(Real x, Real bound) {
  asm("vmaxps %2, %1, %0" : "=v"(x) : "v"(bound), "v"(x));
  return x;
}
QTUNE_ALWAYS_INLINE Real at_most(Real x, Real bound) {
  asm("vminps %2, %1, %0" : "=v"(x) : "v"(bound), "v"(x));
  return x;
}

QTUNE_ALWAYS_INLINE Real sqrt(Real x) {
  asm("vsqrtps %1, %0" : "=v"(x) : "v"(x));
  return x;
}

template <int kMode>
QTUNE_ALWAYS_INLINE Real rounded(Real x) {
#if defined(__AVX512F__)
  asm("vrndscaleps %2, %1, %0" : "=v"(x) : "v"(x), "i"(kMode));
#else
  asm("vroundps %2, %1, %0" : "=v"(x) : "v"(x), "i"(kMode));
#endif
  return x;
}
QTUNE_ALWAYS_INLINE Real round(Real x) { return rounded<8>(x); }
QTUNE_ALWAYS_INLINE Real floor(Real x) { return rounded<9>(x); }

QTUNE_ALWAYS_INLINE Real from_half(Vector<u16> half) {
  Real x;
  asm("vcvtph2ps %1, %0" : "=v"(x) : "v"(half));
  return x;
}

#else

QTUNE_ALWAYS_INLINE Real at_least(Real x, Real bound) { return x < bound ? bound : x; }
QTUNE_ALWAYS_INLINE Real at_most(Real x, Real bound) { return x > bound ? bound : x; }

/// The builtin may call libm, to set errno.
QTUNE_ALWAYS_INLINE Real sqrt(Real x) {
#if defined(__SSE__)
  asm("sqrtps %1, %0" : "=x"(x) : "x"(x));
#elif defined(__aarch64__)
  asm("fsqrt %0.4s, %1.4s" : "=w"(x) : "w"(x));
#else
  for (int i = 0; i < kLanes; ++i) x[i] = __builtin_sqrtf(x[i]);
#endif
  return x;
}

/// From 2^23 up, every float is whole.
QTUNE_ALWAYS_INLINE Real round(Real x) {
  const Bits sign = cast<Bits>(x) & 0x80000000;
  const Real size = cast<Real>(cast<Bits>(x) ^ sign);
  return size < 0x1p23f ? cast<Real>(cast<Bits>(size + 0x1p23f - 0x1p23f) | sign) : x;
}

QTUNE_ALWAYS_INLINE Real floor(Real x) {
  const Real nearest = round(x);
  return nearest > x ? nearest - 1.0f : nearest;
}

QTUNE_ALWAYS_INLINE Real from_half(Vector<u16> half) {
  const Bits bits = __builtin_convertvector(half, Bits);
  const Bits size = bits & 0x7fff;
  const Bits subnormal = cast<Bits>(real(cast<Whole>(size)) * 0x1p-24f);
  const Bits normal = (size << 13) + ((127 - 15) << 23);
  const Bits finite = size < 0x400 ? subnormal : normal;
  return cast<Real>((size < 0x7c00 ? finite : normal | 0x7f800000) | (bits ^ size) << 16);
}

#endif

QTUNE_ALWAYS_INLINE Real to_half(Real x) { return from_half(qtune::to_half(x)); }

QTUNE_ALWAYS_INLINE Whole truncate(Real x) {
  const Real in_range = at_most(at_least(x == x ? x : Real{}, splat(-0x1p31f)), splat(0x1.fffffep30f));
  return x >= 0x1p31f ? splat(0x7fffffff) : __builtin_convertvector(in_range, Whole);
}

/// The two orders of the arguments differ only for zeros of both signs and for NaN. The union of their bits is then -0,
/// or a NaN.
QTUNE_ALWAYS_INLINE Real min(Real a, Real b) {
  return cast<Real>(cast<Bits>(at_most(a, b)) | cast<Bits>(at_most(b, a)));
}

/// Likewise, but the result is negative only if both orders give that.
QTUNE_ALWAYS_INLINE Real max(Real a, Real b) {
  Bits one = cast<Bits>(at_least(a, b));
  const Bits other = cast<Bits>(at_least(b, a));
#if defined(__AVX512F__)
  asm("vpternlogd $0xd4, %2, %1, %0" : "+v"(one) : "v"(other), "v"(qtune::splat(0x80000000)));  // the same as below
  return cast<Real>(one);
#else
  return cast<Real>((one | other) ^ ((one ^ other) & 0x80000000));
#endif
}

}  // namespace qtune::math

#include "tasks/formula/math.inc"
