// A formula's arithmetic: a function for each Op. The reference and every target's kernels compile this one source,
// and each of its operations rounds once, so their results are the same to the bit. Only a NaN's payload may differ.
//
// A target includes it after giving these in the namespace qtune::math. tasks/formula/reals.h is the plainest.
//
//   Real, Whole, Bits             f32, s32 and u32, or vectors of them. Operators and ?: work on each.
//   splat(number)                 a Real or a Whole
//   cast<To>(value)               the same bits as another of those types
//   at_least(x, b), at_most(x, b) x < b ? b : x, and x > b ? b : x. So NaN stays NaN. Here no bound is 0 or NaN.
//   fma, sqrt, floor, round, to_half, real, truncate, and min and max of Reals, as formula.h defines them
//
// docs/reference/formulas.md states the error of each function, and tests/tasks/math_test.cpp holds them to it.
#pragma once

#include "tasks/steps/gelu.inc"

namespace qtune::math {

constexpr unsigned kSignBit = 0x80000000;

/// Adding 1.5 x 2^23 to a small number rounds it to an integer, which the sum then has in its low bits.
constexpr float kRounder = 12582912;

QTUNE_ALWAYS_INLINE Real infinity() { return cast<Real>(splat(0x7f800000)); }
QTUNE_ALWAYS_INLINE Real not_a_number() { return cast<Real>(splat(0x7fc00000)); }

QTUNE_ALWAYS_INLINE Real add(Real a, Real b) { return a + b; }
QTUNE_ALWAYS_INLINE Real sub(Real a, Real b) { return a - b; }
QTUNE_ALWAYS_INLINE Real mul(Real a, Real b) { return a * b; }
QTUNE_ALWAYS_INLINE Real div(Real a, Real b) { return a / b; }
QTUNE_ALWAYS_INLINE Real neg(Real a) { return -a; }
QTUNE_ALWAYS_INLINE Real abs(Real a) { return cast<Real>(cast<Bits>(a) & ~kSignBit); }

QTUNE_ALWAYS_INLINE Whole add(Whole a, Whole b) { return cast<Whole>(cast<Bits>(a) + cast<Bits>(b)); }
QTUNE_ALWAYS_INLINE Whole sub(Whole a, Whole b) { return cast<Whole>(cast<Bits>(a) - cast<Bits>(b)); }
QTUNE_ALWAYS_INLINE Whole mul(Whole a, Whole b) { return cast<Whole>(cast<Bits>(a) * cast<Bits>(b)); }
QTUNE_ALWAYS_INLINE Whole neg(Whole a) { return sub(splat(0), a); }
QTUNE_ALWAYS_INLINE Whole abs(Whole a) { return a < 0 ? neg(a) : a; }
QTUNE_ALWAYS_INLINE Whole min(Whole a, Whole b) { return a < b ? a : b; }
QTUNE_ALWAYS_INLINE Whole max(Whole a, Whole b) { return a > b ? a : b; }

/// A processor traps on a divisor of 0, and may on one of -1. For both, the quotient is the product.
QTUNE_ALWAYS_INLINE Whole div(Whole a, Whole b) {
  const auto is_unsafe = cast<Bits>(b) + 1 <= 1;
  return is_unsafe ? mul(a, b) : a / (is_unsafe ? splat(1) : b);
}
QTUNE_ALWAYS_INLINE Whole rem(Whole a, Whole b) { return a % (cast<Bits>(b) + 1 <= 1 ? splat(1) : b); }

template <class Number>
QTUNE_ALWAYS_INLINE Whole less(Number a, Number b) {
  return a < b ? splat(1) : splat(0);
}
template <class Number>
QTUNE_ALWAYS_INLINE Whole less_equal(Number a, Number b) {
  return a <= b ? splat(1) : splat(0);
}
template <class Number>
QTUNE_ALWAYS_INLINE Whole equal(Number a, Number b) {
  return a == b ? splat(1) : splat(0);
}
template <class Number>
QTUNE_ALWAYS_INLINE Number select(Whole condition, Number a, Number b) {
  return condition != 0 ? a : b;
}

/// By Horner's rule, from the highest coefficient down.
template <class... Coefficients>
QTUNE_ALWAYS_INLINE Real polynomial(Real x, float highest, Coefficients... others) {
  Real sum = splat(highest);
  ((sum = fma(sum, x, splat(others))), ...);
  return sum;
}

/// `size` has no sign of its own.
QTUNE_ALWAYS_INLINE Real with_sign_of(Real x, Real size) {
  return cast<Real>(cast<Bits>(size) | (cast<Bits>(x) & kSignBit));
}

constexpr float kLeastExponent = -87.3f;

/// With x = n ln 2 + r, exp(x) is 2^(n-1) times 2 exp(r). That power's exponent field, n + 126, is 0 for x below
/// -86.99, which makes the result 0. Any other result is a normal number, so no denormal slows a processor down.
/// The range of x is from kLeastExponent to 89. Several go step by step together, since a CPU's scheduler fills up with
/// the waiting instructions of one long chain.
template <int kCount>
QTUNE_ALWAYS_INLINE void exp_in_range(Real (&x)[kCount]) {
  constexpr float kTwiceExp[]{1.662502438e-2f, 8.378048241e-2f, 3.333423138e-1f, 9.999846220e-1f, 2.0f, 2.0f};
  Real exponent[kCount], r[kCount];
  QTUNE_UNROLL
  for (int i = 0; i < kCount; ++i) exponent[i] = fma(x[i], splat(1.44269504f), splat(kRounder + 126));
  QTUNE_UNROLL
  for (int i = 0; i < kCount; ++i) r[i] = fma(exponent[i] - splat(kRounder + 126), splat(-0.693147181f), x[i]);
  QTUNE_UNROLL
  for (int term = 0; term < 6; ++term) {
    QTUNE_UNROLL
    for (int i = 0; i < kCount; ++i) x[i] = term == 0 ? splat(kTwiceExp[0]) : fma(x[i], r[i], splat(kTwiceExp[term]));
  }
  QTUNE_UNROLL
  for (int i = 0; i < kCount; ++i) x[i] = x[i] * cast<Real>(cast<Bits>(exponent[i]) << 23);
}

/// Right for any x up to 89, and not only for those that are not positive.
QTUNE_ALWAYS_INLINE Real exp_of_nonpositive(Real x) {
  Real one[]{at_least(x, splat(kLeastExponent))};
  exp_in_range(one);
  return one[0];
}

QTUNE_ALWAYS_INLINE Real exp(Real x) { return exp_of_nonpositive(at_most(x, splat(89.0f))); }

/// With x = 2^n (1 + f), where 1 + f lies between the roots of 1/2 and of 2, log(x) is n ln 2 + log(1 + f).
QTUNE_ALWAYS_INLINE Real log(Real x) {
  constexpr int kRootOfHalf = 0x3f3504f3;
  const auto is_denormal = x < splat(0x1p-126f);
  const Whole offset = sub(cast<Whole>(is_denormal ? x * splat(0x1p23f) : x), splat(kRootOfHalf));
  const Real n = real((offset >> 23) - (is_denormal ? splat(23) : splat(0)));
  const Real f = cast<Real>((offset & 0x7fffff) + kRootOfHalf) - splat(1.0f);
  const Real rest = polynomial(f, 8.734942228e-2f, -1.430765986e-1f, 1.491800100e-1f, -1.657049209e-1f, 1.996206790e-1f,
                               -2.500175536e-1f, 3.333395123e-1f, -4.999999106e-1f);
  const Real finite = fma(n, splat(0.693147181f), fma(rest * f, f, f));
  const Real of_positive = x < infinity() ? finite : x;
  const Real of_other = x == splat(0.0f) ? -infinity() : not_a_number();
  return x > splat(0.0f) ? of_positive : of_other;
}

/// Near 0 the quotient would lose its digits, so a polynomial takes over.
QTUNE_ALWAYS_INLINE Real tanh(Real x) {
  const Real t = abs(x);
  const Real square = t * t;
  const Real rest =
      polynomial(square, -5.717040505e-3f, 2.065058425e-2f, -5.374349654e-2f, 1.333149076e-1f, -3.333328366e-1f);
  const Real power = exp_of_nonpositive(t * splat(-2.0f));
  const Real quotient = (splat(1.0f) - power) / (splat(1.0f) + power);
  return with_sign_of(x, t < splat(0.625f) ? fma(rest * square, t, t) : quotient);
}

/// The eighth root of 1 - erf is smooth enough for a short polynomial, 1 - u. Squaring 1 - u turns u into 2u - u^2,
/// and in that form a small result keeps its digits.
QTUNE_ALWAYS_INLINE Real erf(Real x) {
  const Real t = at_most(abs(x), splat(4.0f));
  Real u = t * polynomial(t, 4.800559964e-6f, -8.887392323e-5f, 5.128414487e-4f, -1.865014638e-4f, -6.589261349e-3f,
                          2.089040820e-3f, 6.963036954e-2f, 1.410473883e-1f);
  u = fma(-u, u, u + u);
  u = fma(-u, u, u + u);
  return with_sign_of(x, fma(-u, u, u + u));
}

QTUNE_ALWAYS_INLINE Real sigmoid(Real x) {
  const Real power = exp_of_nonpositive(-abs(x));
  return (x < splat(0.0f) ? power : splat(1.0f)) / (splat(1.0f) + power);
}

/// One Real, as the Outputs of an epilogue's step.
struct OneReal {
  static constexpr int kCount = 1;

  QTUNE_ALWAYS_INLINE static Real splat(float value) { return math::splat(value); }
  QTUNE_ALWAYS_INLINE static Real fma(Real a, Real b, Real c) { return math::fma(a, b, c); }

  Real reals[kCount];
};

QTUNE_ALWAYS_INLINE Real gelu(Real x) {
  OneReal outputs{{x}};
  Gelu::apply(outputs);
  return outputs.reals[0];
}

/// The sine of x - half_turns * pi, which lies within about pi / 2 of 0, negated if `parity` is odd. Pi is taken in
/// two parts. An infinite x gives NaN.
QTUNE_ALWAYS_INLINE Real reduced_sine(Real x, Real half_turns, Bits parity) {
  const Real r = fma(half_turns, splat(8.742278e-8f), fma(half_turns, splat(-3.14159274f), x));
  const Real square = r * r;
  const Real rest = polynomial(square, 2.607252100e-6f, -1.981041278e-4f, 8.333079517e-3f, -1.666665971e-1f);
  const Real sine = at_most(at_least(fma(rest * square, r, r), splat(-1.0f)), splat(1.0f));
  return cast<Real>(cast<Bits>(sine) ^ parity << 31);
}

QTUNE_ALWAYS_INLINE Real sin(Real x) {
  const Real rounded = fma(x, splat(0.318309886f), splat(kRounder));
  return reduced_sine(x, rounded - splat(kRounder), cast<Bits>(rounded));
}

/// For any whole n, cos(x) is (-1)^n sin(x - (n - 1/2) pi).
QTUNE_ALWAYS_INLINE Real cos(Real x) {
  const Real rounded = fma(x, splat(0.318309886f), splat(0.5f)) + splat(kRounder);
  return reduced_sine(x, rounded - splat(kRounder) - splat(0.5f), cast<Bits>(rounded));
}

}  // namespace qtune::math
