// The operands on which a product's kernels are checked.
#include <algorithm>
#include <cmath>
#include <limits>

#include "tasks/formula/elements.h"
#include "tasks/operators/shapes.h"
#include "tasks/operators/weight_pairs.h"

namespace qtune::products {
namespace {

/// The ranges from which an operand and its zero points are drawn.
struct Range {
  int lowest;
  int highest;
  int zero_lowest = 0;
  int zero_highest = 0;

  /// How far from 0 the mean lies, once a typical zero point is subtracted.
  double offset() const {
    return std::hypot((lowest + highest - zero_lowest - zero_highest) / 2.0, (zero_highest - zero_lowest) / 4.0);
  }
  double deviation() const { return (highest - lowest) / std::sqrt(12.0); }
};

/// Floats are drawn from the range of s8.
Range range_of(Type operand, ZeroPoint zero, Pattern pattern) {
  const Type type = operand == Type::f32 ? Type::s8 : operand;
  const int lowest = lowest_of(type);
  const int highest = highest_of(type);
  const int middle = lowest + 128;
  Range range{lowest, highest, middle - 24, middle + 24};
  if (pattern == Pattern::lowest) range = {lowest, lowest, highest, highest};
  if (pattern == Pattern::highest) range = {highest, highest, lowest, lowest};
  if (pattern == Pattern::ties) range = {type == Type::s8 ? -2 : 0, 2, 0, 1};
  if (zero == ZeroPoint::none) range.zero_lowest = range.zero_highest = 0;
  return range;
}

/// Floats have fractions, so that a sum in another order comes out differently. Ties need whole numbers. A value that
/// is not finite spoils all the sums that it is in, so only a few are odd.
std::vector<float> draw_floats(std::int64_t count, const Range& range, Pattern pattern, Random& random) {
  constexpr std::array kOdd{HUGE_VALF, -HUGE_VALF, std::numeric_limits<float>::quiet_NaN(), 3e38F, 1e-42F, -0.0F};
  std::vector<float> values = random.reals(count, static_cast<float>(range.lowest), static_cast<float>(range.highest));
  if (pattern == Pattern::ties) {
    for (float& value : values) value = std::round(value);
  }
  for (int i = 0; pattern == Pattern::nonfinite && i < 3; ++i) {
    const std::int64_t index = random.below(count);
    values[index] = random.among(kOdd);
  }
  return values;
}

/// How many products a sum has. A transposed convolution's stride deals its taps out among the outputs.
double typical_terms(const Product& product) {
  const auto k = static_cast<double>(gemm_of(product).k);
  const auto* const conv = std::get_if<Convolution>(&product.shape);
  if (conv == nullptr || !conv->transposed) return k;
  return k / static_cast<double>(std::min(conv->y.stride, conv->y.taps) * std::min(conv->x.stride, conv->x.taps));
}

float typical_sum(const Product& product, const Range& a, const Range& w) {
  const double terms = typical_terms(product);
  const double scatter = std::hypot(a.deviation(), a.offset()) * std::hypot(w.deviation(), w.offset());
  return static_cast<float>(1 + terms * a.offset() * w.offset() + std::sqrt(terms) * scatter);
}

/// A saturated output would hide a wrong sum, so the scales bring a typical sum to about 40. For ties, every
/// multiplier is 1/2.
void draw_scales(const Scene& scene, Random& random, Operands& operands) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr std::array kOdd{kInfinity, -kInfinity, std::numeric_limits<float>::quiet_NaN(), 1e30F, 1e-9F, 1e-42F};
  const float a_scale = scene.pattern == Pattern::ties ? 0.25F : random.real(0.01F, 0.1F);
  const float most = 40 * scene.unit / (scene.typical_sum * a_scale);
  const bool is_per_channel = scene.pattern == Pattern::random || !random.one_in(3);
  std::vector<float> w_scale = random.reals(is_per_channel ? scene.channels : 1, most / 2, most);
  for (float& scale : w_scale) {
    if (scene.pattern == Pattern::ties) scale = 2;
    if (scene.pattern == Pattern::nonfinite && !random.one_in(4)) scale = random.among(kOdd);
  }
  operands.set_scalar("a_scale", a_scale);
  operands.set("w_scale", w_scale);
  operands.set_scalar("w_scale_per_channel", is_per_channel ? 1 : 0);
  operands.set_scalar("out_scale", scene.unit);
  operands.set_scalar("out_zero", scene.out_zero);
}

/// Nothing says how large a formula's results are, so the output's scale is fitted to a sample of them.
void draw_for_formula(const Product& product, const Scene& scene, Random& random, Operands& operands) {
  constexpr int kSamples = 64;
  const formula::Formula parsed = formula::parse(product.formula);
  const formula::ElementCounts counts{scene.shape.elements(), scene.channels, 40 * scene.unit};
  formula::draw_element_operands(parsed, counts, random, scene.pattern, operands);
  if (scene.pattern == Pattern::ties) return;

  const formula::ElementFunction function(parsed, operands);
  std::vector<float> sizes;
  for (const float x : random.reals(kSamples, -counts.typical, counts.typical)) {
    const std::int64_t element = random.below(counts.elements);
    const float size = std::fabs(function(x, element, random.below(counts.channels)));
    if (size > 1e-20F && size < 1e20F) sizes.push_back(size);
  }
  std::ranges::sort(sizes);
  if (!sizes.empty()) operands.set_scalar("out_scale", sizes[3 * sizes.size() / 4] / 40);
}

}  // namespace

Operands draw(const Product& product, Random& random, Pattern pattern) {
  const Dimensions dimensions = dimensions_of(product);
  const bool opposite = pattern == Pattern::opposite;
  const Range a = range_of(product.a, product.a_zero, opposite ? Pattern::highest : pattern);
  const Range w = range_of(product.w, product.w_zero, opposite ? Pattern::lowest : pattern);
  const std::int64_t w_zeros = product.w_zero == ZeroPoint::channel ? dimensions.channels : 1;
  Operands operands;
  if (product.a == Type::f32) {
    operands.set("a", draw_floats(dimensions.a.elements(), a, pattern, random));
    operands.set("w", draw_floats(dimensions.w.elements(), w, pattern, random));
  } else {
    operands.set("a", random.integers(dimensions.a.elements(), a.lowest, a.highest));
    Bytes weights = random.integers(dimensions.w.elements(), w.lowest, w.highest);
    if (product.narrow_pairs)
      make_pairs_narrow(product, {reinterpret_cast<std::int8_t*>(weights.data()), weights.size()});
    operands.set("w", weights);
  }
  operands.set("a_zero", random.integers(1, a.zero_lowest, a.zero_highest));
  operands.set("w_zero", random.integers(w_zeros, w.zero_lowest, w.zero_highest));

  const bool is_quantized = is_8bit(product.out);
  // A formula's functions are flat far from 0, where they would hide a wrong sum.
  const bool has_small_reals = (is_quantized || !product.formula.empty()) && pattern != Pattern::ties;
  const Scene scene{.out = product.out,
                    .shape = dimensions.out,
                    .channels = dimensions.channels,
                    .typical_sum = typical_sum(product, a, w),
                    .unit = has_small_reals ? random.real(0.02F, 0.2F) : 1,
                    .out_zero = is_quantized ? lowest_of(product.out) + random.integer(108, 148) : 0,
                    .pattern = pattern};
  draw_scales(scene, random, operands);
  for (const Step* step : product.epilogue.steps) {
    if (step->draw != nullptr) step->draw(scene, random, operands);
  }
  if (!product.formula.empty()) draw_for_formula(product, scene, random, operands);
  return operands;
}

}  // namespace qtune::products
