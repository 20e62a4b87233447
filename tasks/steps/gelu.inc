// GELU, x * Phi(x), where Phi is the normal distribution. The reference and every target's kernels compile this one
// source, and each of its operations rounds once, so their results are the same to the bit.
#pragma once

namespace qtune {

struct Gelu {
  template <class Args>
  QTUNE_INLINE explicit Gelu(const Args&) {}

  /// With t = |x|, GELU is max(x, 0) - t * Phi(-t). The eighth root of that tail is smooth enough for a short
  /// polynomial, which is a minimax fit from 0 to 6. The result is within 4e-7 * max(1, |x|) of the true one.
  template <class Outputs>
  QTUNE_ALWAYS_INLINE static void apply(Outputs& outputs) {
    const auto zero = Outputs::splat(0);
    const auto end = Outputs::splat(6);
    QTUNE_UNROLL
    for (int i = 0; i < Outputs::kCount; ++i) {
      const auto x = outputs.reals[i];
      const auto size = x < zero ? -x : x;
      const auto t = size < end ? size : end;
      auto root = Outputs::splat(3.63538334e-6f);
      root = Outputs::fma(root, t, Outputs::splat(-4.05546998e-5f));
      root = Outputs::fma(root, t, Outputs::splat(-1.66290774e-5f));
      root = Outputs::fma(root, t, Outputs::splat(1.57469115e-3f));
      root = Outputs::fma(root, t, Outputs::splat(-7.22504221e-4f));
      root = Outputs::fma(root, t, Outputs::splat(-3.19111645e-2f));
      root = Outputs::fma(root, t, Outputs::splat(-9.14594159e-2f));
      root = Outputs::fma(root, t, Outputs::splat(9.17004049e-1f));
      const auto square = root * root;
      const auto fourth = square * square;
      outputs.reals[i] = Outputs::fma(-t, fourth * fourth, x < zero ? zero : x);  // NaN stays NaN
    }
  }
};

}  // namespace qtune
