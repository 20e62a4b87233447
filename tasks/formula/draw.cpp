#include "tasks/formula/draw.h"

#include <array>
#include <cmath>
#include <limits>

#include "base/format.h"

namespace qtune::formula {
namespace {

constexpr int kSetsOfScalars = 32;

float draw_real(Random& random, Pattern pattern, std::int64_t elements) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr std::array kOdd{kInfinity, -kInfinity, std::numeric_limits<float>::quiet_NaN(), 1e30F, -3e9F,
                            1e-42F,    -0.0F};
  switch (pattern) {
    case Pattern::lowest: return random.real(-300, 0);
    case Pattern::highest: return random.real(0, 300);
    case Pattern::opposite: return random.among(std::array{0.0F, -0.0F});
    case Pattern::ties: return static_cast<float>(random.integer(-8, 8)) / 2;
    // Few enough that some rows of a reduction have none.
    case Pattern::nonfinite: return random.below(4 + elements / 12) == 0 ? random.among(kOdd) : random.real(-2, 2);
    default: return random.real(-2, 2);
  }
}

/// Wide integers are mostly small, as indices and masks are.
std::int64_t draw_integer(Type type, Random& random, Pattern pattern) {
  const std::int64_t highest = type == Type::s64 ? std::int64_t{1} << 40 : std::numeric_limits<std::int32_t>::max();
  if (pattern == Pattern::lowest) return is_8bit(type) ? lowest_of(type) : -highest - 1;
  if (pattern == Pattern::highest) return is_8bit(type) ? highest_of(type) : highest;
  if (is_8bit(type)) return random.integer(0, 255);
  if (pattern == Pattern::nonfinite && random.one_in(4)) return random.below(2 * highest) - highest;
  return pattern == Pattern::ties || random.one_in(2) ? random.integer(0, 1) : random.integer(-20, 100);
}

template <class Element>
Bytes filled(std::int64_t elements, const auto& draw) {
  std::vector<Element> values(elements);
  for (Element& value : values) value = static_cast<Element>(draw());
  const auto* const first = reinterpret_cast<const std::uint8_t*>(values.data());
  return {first, first + elements * sizeof(Element)};
}

/// Ways to join two values, {0} and {1}, so that each shows in the result. The first is there only once.
constexpr auto kJoins = std::to_array<std::string_view>({
    "add({0};{1})",
    "sub({0};mul({1};0.3))",
    "fma({1};-1.25;{0})",
    "div({0};add(abs({1});0.75))",
    "add({0};min({1};neg({1})))",
    "max({0};sub({1};1.5))",
    "add({0};max(min({1};0.5);-0.25))",
    "add({0};max({1};0.0))",
    "add({0};select(less({1};0.5);{1};0.125))",
    "add({0};real(less_equal(floor({1});round({1}))))",
    "add({0};sqrt(abs({1})))",
    "add({0};to_half({1}))",
    "add({0};exp(min({1};2.0)))",
    "add({0};log(abs({1})))",
    "add({0};tanh({1}))",
    "add({0};erf({1}))",
    "mul({0};sigmoid({1}))",
    "add({0};gelu({1}))",
    "add({0};sin({1}))",
    "add({0};cos({1}))",
    "add({0};real(rem(truncate(mul({1};100.0));7)))",
    "add({0};real(div(abs(truncate(mul({1};9.0)));add(truncate({1});-1))))",
    "add({0};real(rem(-77;neg(truncate(mul({1};4.0))))))",
    "add({0};real(min(max(mul(truncate({1});3);-4);sub(5;equal(truncate({1});1)))))",
});

}  // namespace

Bytes draw_tensor(Type type, std::int64_t elements, Random& random, Pattern pattern) {
  const auto real = [&] { return draw_real(random, pattern, elements); };
  const auto integer = [&] { return draw_integer(type, random, pattern); };
  switch (type) {
    case Type::f32: return filled<float>(elements, real);
    case Type::f16: return filled<std::uint16_t>(elements, [&] { return to_half(real()); });
    case Type::s32: return filled<std::int32_t>(elements, integer);
    case Type::s64: return filled<std::int64_t>(elements, integer);
    default: return filled<std::uint8_t>(elements, integer);
  }
}

void draw_scalars(const std::vector<std::string>& names, Random& random, Pattern pattern, Operands& operands,
                  const std::function<std::size_t()>& variety) {
  const auto set = [&](const std::vector<float>& scalars) {
    for (std::size_t i = 0; i < names.size(); ++i) operands.set_scalar(names[i], scalars[i]);
  };
  std::vector<float> best(names.size());
  std::size_t most = 0;
  for (int attempt = 0; attempt < kSetsOfScalars && !names.empty(); ++attempt) {
    // Each attempt changes about half of the best set, so that what suits one scalar is not lost with another's draw.
    std::vector<float> scalars = best;
    for (float& scalar : scalars) {
      if (attempt != 0 && random.one_in(2)) continue;
      scalar = std::ldexp(pattern == Pattern::ties ? 1 : random.real(1, 2), random.integer(-5, attempt == 0 ? -1 : 4));
    }
    set(scalars);
    const std::size_t found = variety();
    if (attempt == 0 || found > most) {
      best = scalars;
      most = found;
    }
  }
  set(best);
}

std::string random_expression(Random& random, const std::vector<std::string>& inputs) {
  std::string result = inputs.front();
  const auto join = [&](const std::string& input) {
    result = text::vformat(random.among(kJoins), std::make_format_args(result, input));
  };
  for (const std::string& input : inputs) join(input);
  return result;
}

}  // namespace qtune::formula
