// attention: softmax(formula(scale * Q x K)) x V for each of [batch][heads], in one kernel.
#pragma once

#include "tasks/operators/product.h"

namespace qtune {

/// The axes along which the formula's tensors vary, besides the batch.
enum class Masks {
  keys,   // [batch][1][1][n]
  pairs,  // [batch][1][m][n]
  heads,  // [batch][heads][m][n]
};

inline constexpr std::int64_t kMostHeadSize = 128;
inline constexpr int kMostMasks = 2;

/// A row's weights are summed in units of 2^-41. The sum of this many fits in 64 bits, and is within 1e-6 of the true
/// one.
inline constexpr std::int64_t kMostKeys = std::int64_t{1} << 22;

/// The operands, each of which takes strides:
///
///   q [batch][heads][m][depth]    key [batch][heads][n][depth]    v [batch][heads][n][depth]
///   out [batch][heads][m][depth]  x0, x1: the formula's tensors, which are f32
///
/// The scalars are the f32 `scale`, of a score, and the formula's. With 8-bit operands there are also:
///
///   q_zero, key_zero, v_zero    s32, if `has_zeros`
///   p_scale, p_zero             with which the probabilities are quantized to `p`
///   pv_scale                    the real value of one unit of the second product's sums
///
/// An 8-bit output has `out_scale` and `out_zero`. With `has_factors`, the f32 `out_factors` [heads][depth] multiply
/// the output before it is rounded. A row whose scores are all -infinity has probabilities of 0.
/// docs/design/attention.md has the arithmetic.
struct Attention {
  std::int64_t batch = 1;  // these four are run-time sizes
  std::int64_t heads = 1;
  std::int64_t m = 1;      // queries
  std::int64_t n = 1;      // keys
  std::int64_t depth = 1;  // of a head, up to kMostHeadSize
  Type qkv = Type::s8;     // s8, u8 or f32
  bool has_zeros = false;
  Type p = Type::u8;     // s8 or u8; f32 if `qkv` is
  Type out = Type::f32;  // s8, u8 or f32
  Masks masks = Masks::keys;
  bool has_factors = false;
  std::string formula;  // of each score, with no vector of channels; may be empty

  bool operator==(const Attention&) const = default;
};

const Operator& attention_operator();
Workload workload_of(const Attention& attention);
Attention attention_of(const Workload& workload);

/// The shape of each of the formula's tensors, at the attention's own sizes.
Runs mask_shape(const Attention& attention);

// Parts of the operator, in attention_values.cpp and attention_reference.cpp.
Operands draw_attention(const Attention& attention, Random& random, Pattern pattern);
Bytes attention_reference(const Attention& attention, const Operands& operands);

}  // namespace qtune
