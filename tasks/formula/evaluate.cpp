#include "tasks/formula/evaluate.h"

#include <algorithm>
#include <stdexcept>

#include "tasks/formula/reals.h"

namespace qtune::formula {
namespace {

/// The Ops that take either type.
template <class Number>
Word apply(Op op, Number a, Number b) {
  switch (op) {
    case Op::add: return word_of(math::add(a, b));
    case Op::sub: return word_of(math::sub(a, b));
    case Op::mul: return word_of(math::mul(a, b));
    case Op::div: return word_of(math::div(a, b));
    case Op::min: return word_of(math::min(a, b));
    case Op::max: return word_of(math::max(a, b));
    case Op::neg: return word_of(math::neg(a));
    case Op::abs: return word_of(math::abs(a));
    case Op::less: return word_of(math::less(a, b));
    case Op::less_equal: return word_of(math::less_equal(a, b));
    case Op::equal: return word_of(math::equal(a, b));
    default: throw std::logic_error("the Op is no arithmetic");
  }
}

}  // namespace

Word evaluate(const Formula& formula, const Value& value, const Word* words) {
  if (value.op == Op::literal) {
    return value.type == Type::f32 ? word_of(static_cast<float>(value.number))
                                   : word_of(static_cast<std::int32_t>(value.number));
  }
  const Word first = words[value.arguments.front()];
  const Word last = words[value.arguments.back()];
  const float x = real_of(first);
  switch (value.op) {
    case Op::rem: return word_of(math::rem(whole_of(first), whole_of(last)));
    case Op::select: return first != 0 ? words[value.arguments[1]] : last;
    case Op::fma: return word_of(math::fma(x, real_of(words[value.arguments[1]]), real_of(last)));
    case Op::sqrt: return word_of(math::sqrt(x));
    case Op::floor: return word_of(math::floor(x));
    case Op::round: return word_of(math::round(x));
    case Op::to_half: return word_of(math::to_half(x));
    case Op::exp: return word_of(math::exp(x));
    case Op::log: return word_of(math::log(x));
    case Op::tanh: return word_of(math::tanh(x));
    case Op::erf: return word_of(math::erf(x));
    case Op::sigmoid: return word_of(math::sigmoid(x));
    case Op::gelu: return word_of(math::gelu(x));
    case Op::sin: return word_of(math::sin(x));
    case Op::cos: return word_of(math::cos(x));
    case Op::real: return word_of(math::real(whole_of(first)));
    case Op::truncate: return word_of(math::truncate(x));
    default: break;
  }
  if (formula.values[value.arguments.front()].type == Type::f32) return apply(value.op, x, real_of(last));
  return apply(value.op, whole_of(first), whole_of(last));
}

Word load_word(Type type, const std::uint8_t* elements, std::int64_t index) {
  const double number = element_of(type, elements, index);
  if (type == Type::f16 || type == Type::f32) return word_of(static_cast<float>(number));
  return word_of(static_cast<std::int32_t>(std::clamp(number, -0x1p31, 0x1p31 - 1)));
}

}  // namespace qtune::formula
