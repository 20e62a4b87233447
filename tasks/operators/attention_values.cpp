// The operands on which attention's kernels are checked. A softmax that is flat, or that picks one key, would hide most
// wrong scores, so the scales spread the scores over a few units, and the probabilities and outputs over their types.
#include <algorithm>
#include <cmath>
#include <limits>

#include "tasks/formula/elements.h"
#include "tasks/operators/attention.h"

namespace qtune {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kLowestReal = std::numeric_limits<float>::lowest();
constexpr std::array kOddReals{kInfinity, -kInfinity, kNan, 1e30F, 1e-42F, -1.0F};
constexpr float kTypicalScore = 2;

/// Sets q, key or v, and its zero point. Gives the typical size of an element less that zero point.
float draw_tensor(const Attention& attention, const std::string& name, Random& random, Pattern pattern,
                  Operands& operands) {
  const std::int64_t rows = attention.batch * attention.heads * (name == "q" ? attention.m : attention.n);
  const std::int64_t count = rows * attention.depth;
  if (attention.qkv == Type::f32) {
    std::vector<float> reals = random.reals(count, -2, 2);
    if (pattern == Pattern::nonfinite && random.one_in(2)) reals[random.below(count)] = random.among(kOddReals);
    operands.set(name, reals);
    return 1;
  }
  if (pattern == Pattern::opposite) pattern = name == "q" ? Pattern::highest : Pattern::lowest;
  const int lowest = lowest_of(attention.qkv);
  const int highest = highest_of(attention.qkv);
  int zero = lowest + random.integer(104, 152);
  if (pattern == Pattern::lowest) zero = highest;
  if (pattern == Pattern::highest) zero = lowest;
  if (!attention.has_zeros) zero = 0;
  const int from = pattern == Pattern::highest ? highest : lowest;
  const int to = pattern == Pattern::lowest ? lowest : highest;
  operands.set(name, random.integers(count, from, to));
  operands.set_scalar(name + "_zero", zero);
  return 1 + std::hypot(static_cast<float>(from + to - 2 * zero) / 2, static_cast<float>(to - from) / std::sqrt(12.0F));
}

/// Masks select by their zeros. The non-finite pattern also masks some rows throughout, in both of the usual ways.
void draw_masks(const Attention& attention, Random& random, Pattern pattern, Operands& operands) {
  const formula::Formula parsed = formula::parse_of_elements(attention.formula);
  const std::int64_t count = mask_shape(attention).elements();
  formula::draw_element_operands(parsed, {.elements = count, .typical = kTypicalScore}, random, pattern, operands);
  for (int position = 0; position < std::ssize(parsed.tensors); ++position) {
    std::vector<float> mask = random.reals(count, -1, 3);
    for (float& element : mask) element = random.one_in(4) ? 0 : element;
    for (std::int64_t row = 0; pattern == Pattern::nonfinite && row < count; row += attention.n) {
      if (random.one_in(3))
        std::fill_n(&mask[row], attention.n, random.among(std::array{-kInfinity, kLowestReal, 0.0F}));
      if (random.one_in(3)) mask[row + random.below(attention.n)] = random.among(kOddReals);
    }
    operands.set(std::string(formula::tensor_name(position)), mask);
  }
}

}  // namespace

Operands draw_attention(const Attention& attention, Random& random, Pattern pattern) {
  Operands operands;
  const float typical_q = draw_tensor(attention, "q", random, pattern, operands);
  const float typical_key = draw_tensor(attention, "key", random, pattern, operands);
  const float typical_v = draw_tensor(attention, "v", random, pattern, operands);
  draw_masks(attention, random, pattern, operands);
  const auto set_scale = [&](const std::string& name, float usual) {
    operands.set_scalar(name, pattern == Pattern::nonfinite && random.one_in(8) ? random.among(kOddReals) : usual);
  };
  const float typical_sum = typical_q * typical_key * std::sqrt(static_cast<float>(attention.depth));
  set_scale("scale", kTypicalScore * random.real(0.7F, 1.3F) / typical_sum);

  // The likeliest keys of some rows saturate.
  const float p_scale = std::min(1.0F, 32 / static_cast<float>(attention.n)) * random.real(0.7F, 1.3F) / 255;
  const float out_scale = pattern == Pattern::ties ? 1 : random.real(0.7F, 1.3F) / 100;
  const bool is_from_lowest = random.one_in(2);
  set_scale("p_scale", pattern == Pattern::ties ? 0.25F : p_scale);
  operands.set_scalar("p_zero", lowest_of(attention.p) + (is_from_lowest ? 0 : random.integer(1, 160)));
  set_scale("pv_scale", pattern == Pattern::ties ? 0.5F : p_scale / typical_v);
  set_scale("out_scale", out_scale);
  operands.set_scalar("out_zero", lowest_of(attention.out) + random.integer(108, 148));
  if (attention.has_factors) operands.set("out_factors", random.reals(attention.heads * attention.depth, 0.5F, 2));
  return operands;
}

}  // namespace qtune
