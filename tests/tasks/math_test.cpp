// Holds the functions of formulas to the errors that docs/reference/formulas.md states.
#include <gtest/gtest.h>

#include <cfloat>
#include <numbers>

#include "tasks/formula/reals.h"

namespace qtune {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

/// The greatest |ours - exact| / unit over some 700,000 floats of each sign, which are spread over all binades.
double worst_error(float (*ours)(float), double (*exact)(double), float lowest, float highest,
                   double (*unit)(double x, double result)) {
  double worst = 0;
  for (std::uint32_t bits = 0; bits < 0x7f800000; bits += bits < 0x38000000 ? 30011 : 1801) {
    for (const float x : {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)}) {
      if (x < lowest || x > highest) continue;
      const double error = std::fabs(ours(x) - exact(x)) / unit(x, exact(x));
      if (std::isnan(error)) return error;
      worst = std::max(worst, error);
    }
  }
  return worst;
}

double relative(double /*x*/, double result) { return std::max<double>(std::fabs(result), 8 * FLT_MIN); }
double absolute(double /*x*/, double /*result*/) { return 1; }

TEST(FormulaMath, KeepsItsStatedErrors) {
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const auto gelu = [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; };
  const auto size_or_one = [](double x, double) { return std::max(1.0, std::fabs(x)); };
  EXPECT_LT(worst_error(math::exp, ::exp, -86.98F, 88.72F, relative), 5e-7);
  EXPECT_LT(worst_error(math::log, ::log, FLT_TRUE_MIN, FLT_MAX, relative), 2e-7);
  EXPECT_LT(worst_error(math::tanh, ::tanh, -FLT_MAX, FLT_MAX, relative), 3e-7);
  EXPECT_LT(worst_error(math::erf, ::erf, -FLT_MAX, FLT_MAX, relative), 3e-7);
  EXPECT_LT(worst_error(math::sigmoid, sigmoid, -86.98F, FLT_MAX, relative), 5e-7);
  EXPECT_LT(worst_error(math::gelu, gelu, -FLT_MAX, FLT_MAX, size_or_one), 4e-7);
  EXPECT_LT(worst_error(math::sin, ::sin, -1e5F, 1e5F, absolute), 2e-7);
  EXPECT_LT(worst_error(math::cos, ::cos, -1e5F, 1e5F, absolute), 2e-7);
}

TEST(FormulaMath, ExpIsZeroOrNormal) {
  for (int step = 0; step < 10000; ++step) {
    const float x = -90 + static_cast<float>(step) / 2000;
    EXPECT_EQ(std::fpclassify(math::exp(x)), x < -86.9899F ? FP_ZERO : FP_NORMAL) << x;
  }
  EXPECT_EQ(math::exp(-kInfinity), 0);
  EXPECT_EQ(math::exp(-FLT_MAX), 0);
  EXPECT_EQ(math::exp(0.0F), 1);
  EXPECT_EQ(math::exp(88.73F), kInfinity);
  EXPECT_EQ(math::exp(kInfinity), kInfinity);
}

TEST(FormulaMath, IsDefinedAtTheEnds) {
  for (const auto function :
       {math::exp, math::log, math::tanh, math::erf, math::sigmoid, math::gelu, math::sin, math::cos, math::to_half}) {
    EXPECT_TRUE(std::isnan(function(kNan)));
  }
  EXPECT_EQ(math::log(0.0F), -kInfinity);
  EXPECT_EQ(math::log(1.0F), 0);
  EXPECT_EQ(math::log(kInfinity), kInfinity);
  EXPECT_TRUE(std::isnan(math::log(-FLT_TRUE_MIN)));
  EXPECT_EQ(math::tanh(-kInfinity), -1);
  EXPECT_EQ(math::erf(kInfinity), 1);
  EXPECT_EQ(math::erf(0.0F), 0);
  EXPECT_EQ(math::sigmoid(-kInfinity), 0);
  EXPECT_EQ(math::sigmoid(kInfinity), 1);
  EXPECT_TRUE(std::isnan(math::sin(kInfinity)));
  EXPECT_LE(std::fabs(math::cos(1e12F)), 1);
}

TEST(FormulaMath, OrdersZerosAndKeepsNan) {
  for (const float zero : {0.0F, -0.0F}) {
    EXPECT_TRUE(std::signbit(math::min(zero, -zero)));
    EXPECT_FALSE(std::signbit(math::max(zero, -zero)));
    EXPECT_TRUE(std::isnan(math::min(zero, kNan)) && std::isnan(math::max(kNan, zero)));
  }
}

TEST(FormulaMath, NeverTrapsOnIntegers) {
  constexpr int kLeast = std::numeric_limits<int>::min();
  EXPECT_EQ(math::div(-7, 2), -3);
  EXPECT_EQ(math::rem(-7, 2), -1);
  EXPECT_EQ(math::div(7, 0), 0);
  EXPECT_EQ(math::rem(7, 0), 0);
  EXPECT_EQ(math::div(kLeast, -1), kLeast);
  EXPECT_EQ(math::rem(kLeast, -1), 0);
  EXPECT_EQ(math::truncate(kNan), 0);
  EXPECT_EQ(math::truncate(-kInfinity), kLeast);
  EXPECT_EQ(math::truncate(3e9F), std::numeric_limits<int>::max());
}

}  // namespace
}  // namespace qtune
