// A formula's arithmetic on CUDA. tasks/formula/math.inc lists what is supplied here. Kernels are compiled with
// --fmad=false, which marks each product and sum as rounded, so that ptxas fuses none.
#pragma once

#include "templates/cuda/ptx.cuh"

namespace qtune::math {

using Real = f32;
using Whole = s32;
using Bits = u32;

__device__ inline Real splat(f32 value) { return value; }
__device__ inline Whole splat(s32 value) { return value; }

template <class To, class From>
__device__ inline To cast(From value) {
  if constexpr (kSame<To, Real>) {
    return __uint_as_float(value);
  } else if constexpr (kSame<From, Real>) {
    return __float_as_uint(value);
  } else {
    return value;
  }
}

#if __CUDA_ARCH__ >= 800

__device__ inline Real min(Real a, Real b) {
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
  return a;
}
__device__ inline Real max(Real a, Real b) {
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
  return a;
}
__device__ inline Real at_least(Real x, Real bound) { return max(x, bound); }
__device__ inline Real at_most(Real x, Real bound) { return min(x, bound); }

#else

/// fminf and fmaxf order the two zeros, but pass over a NaN.
__device__ inline Real unless_nan(Real a, Real b, Real result) {
  asm("{ .reg .pred either; setp.nan.f32 either, %1, %2; selp.f32 %0, 0f7FFFFFFF, %3, either; }"
      : "=f"(result)
      : "f"(a), "f"(b), "f"(result));
  return result;
}
__device__ inline Real min(Real a, Real b) { return unless_nan(a, b, fminf(a, b)); }
__device__ inline Real max(Real a, Real b) { return unless_nan(a, b, fmaxf(a, b)); }
__device__ inline Real at_least(Real x, Real bound) { return x < bound ? bound : x; }
__device__ inline Real at_most(Real x, Real bound) { return x > bound ? bound : x; }

#endif

__device__ inline Real fma(Real a, Real b, Real c) { return fmaf(a, b, c); }
__device__ inline Real sqrt(Real x) { return __fsqrt_rn(x); }
__device__ inline Real floor(Real x) { return floorf(x); }
__device__ inline Real round(Real x) { return rintf(x); }
__device__ inline Real real(Whole x) { return __int2float_rn(x); }
__device__ inline Whole truncate(Real x) { return __float2int_rz(x); }

__device__ inline Real from_half(f16 half) {
  Real x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(static_cast<u16>(half)));
  return x;
}
__device__ inline Real to_half(Real x) { return from_half(qtune::to_half(x)); }

}  // namespace qtune::math

#include "tasks/formula/math.inc"
