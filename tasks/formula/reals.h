// A formula's arithmetic on the host, one number at a time. math.inc lists what is supplied here.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "tasks/type.h"

namespace qtune::math {

using Real = float;
using Whole = std::int32_t;
using Bits = std::uint32_t;

inline Real splat(float value) { return value; }
inline Whole splat(int value) { return value; }

template <class To, class From>
To cast(From value) {
  return std::bit_cast<To>(value);
}

inline Real at_least(Real x, Real bound) { return x < bound ? bound : x; }
inline Real at_most(Real x, Real bound) { return x > bound ? bound : x; }

inline Real fma(Real a, Real b, Real c) { return std::fma(a, b, c); }
inline Real sqrt(Real x) { return std::sqrt(x); }
inline Real floor(Real x) { return std::floor(x); }
inline Real round(Real x) { return std::rint(x); }
inline Real real(Whole x) { return static_cast<Real>(x); }

inline Real to_half(Real x) {
  const std::uint16_t half = qtune::to_half(x);
  return static_cast<Real>(element_of(Type::f16, reinterpret_cast<const std::uint8_t*>(&half), 0));
}

inline Whole truncate(Real x) {
  if (std::isnan(x)) return 0;
  return x >= 0x1p31F ? std::numeric_limits<Whole>::max() : static_cast<Whole>(at_least(x, -0x1p31F));
}

/// -0 counts as less than +0, so that the order of the arguments never matters.
inline Real min(Real a, Real b) { return std::isnan(a) || a < b || (a == b && std::signbit(a)) ? a : b; }
inline Real max(Real a, Real b) { return -min(-a, -b); }

}  // namespace qtune::math

#define QTUNE_INLINE inline
#define QTUNE_ALWAYS_INLINE inline
#define QTUNE_UNROLL
#include "tasks/formula/math.inc"
