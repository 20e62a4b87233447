#include "tasks/formula/elements.h"

#include <algorithm>
#include <array>
#include <set>
#include <stdexcept>
#include <utility>

#include "base/format.h"
#include "tasks/formula/draw.h"
#include "tasks/formula/evaluate.h"

namespace qtune::formula {

Formula parse_of_elements(std::string_view text) {
  Formula formula = parse(text.empty() ? "x" : text);
  if (formula.stores.empty()) return formula;
  throw std::invalid_argument("only the formula of a map has stores; give one value in terms of x, as in tanh(x)");
}

bool is_channel_vector(const Formula& formula, int position) {
  return std::ranges::any_of(formula.values,
                             [&](const Value& value) { return value.op == Op::channel && value.position == position; });
}

std::vector<Operand> element_operands(const Formula& formula, const RunsOf<Expr>& shape, const Expr& channels) {
  std::vector<Operand> operands;
  for (int i = 0; i < std::ssize(formula.tensors); ++i) {
    const std::string_view name = tensor_name(i);
    if (is_channel_vector(formula, i)) {
      operands.push_back({.name = name, .shape = {.length = channels}});
    } else {
      operands.push_back({.name = name, .type = formula.tensors[i], .shape = shape, .title = name, .is_strided = true});
    }
  }
  for (int i = 0; i < formula.scalars; ++i) operands.push_back({.name = scalar_name(i), .role = Role::scalar});
  return operands;
}

void draw_element_operands(const Formula& formula, const ElementCounts& counts, Random& random, Pattern pattern,
                           Operands& operands) {
  for (int i = 0; i < std::ssize(formula.tensors); ++i) {
    const std::int64_t elements = is_channel_vector(formula, i) ? counts.channels : counts.elements;
    operands.set(std::string(tensor_name(i)), draw_tensor(formula.tensors[i], elements, random, pattern));
  }
  std::vector<std::string> scalars(formula.scalars);
  for (int i = 0; i < formula.scalars; ++i) scalars[i] = scalar_name(i);
  draw_scalars(scalars, random, pattern, operands, [&] {
    constexpr int kSamples = 64;
    const ElementFunction function(formula, operands);
    std::set<std::uint16_t> results;  // as halves, so that huge and tiny ones count as the same
    for (int i = 0; i < kSamples; ++i) {
      const float x = counts.typical * static_cast<float>(2 * i + 1 - kSamples) / kSamples;
      results.insert(to_half(function(x, 0, 0)));
    }
    return results.size();
  });
}

ElementFunction::ElementFunction(Formula formula, const Operands& operands) : formula_(std::move(formula)) {
  for (int i = 0; i < formula_.scalars; ++i) scalars_.push_back(operands.scalar<float>(std::string(scalar_name(i))));
  for (int i = 0; i < std::ssize(formula_.tensors); ++i) {
    tensors_.push_back(operands.bytes(std::string(tensor_name(i))).data());
  }
}

float ElementFunction::operator()(float x, std::int64_t element, std::int64_t channel) const {
  std::array<Word, kMostValues> words;
  const auto word_for = [&](const Value& value) {
    switch (value.op) {
      case Op::given: return word_of(x);
      case Op::scalar: return word_of(scalars_[value.position]);
      case Op::element: return load_word(formula_.tensors[value.position], tensors_[value.position], element);
      case Op::channel: return load_word(Type::f32, tensors_[value.position], channel);
      default: return evaluate(formula_, value, words.data());
    }
  };
  Word last = 0;
  for (std::size_t id = 0; id < formula_.values.size(); ++id) last = words[id] = word_for(formula_.values[id]);
  return real_of(last);
}

std::string random_formula_of_elements(Random& random, const Readable& readable) {
  std::vector<std::string> inputs{"x"};
  const int tensors = random.integer(0, readable.most_tensors);
  for (int i = 0; i < tensors; ++i) {
    if (readable.channels && random.one_in(3)) {
      inputs.push_back(text::format("x{}.f32[channel]", i));
    } else if (readable.bytes && random.one_in(2)) {
      inputs.push_back(text::format("mul(real(x{}.{}[element]);0.02)", i, random.one_in(2) ? "s8" : "u8"));
    } else {
      inputs.push_back(text::format("x{}.f32[element]", i));
    }
  }
  const int scalars = random.integer(0, 2);
  for (int i = 0; i < scalars; ++i) inputs.push_back(text::format("mul(x;c{})", i));
  return text_of(parse(random_expression(random, inputs)));
}

}  // namespace qtune::formula
