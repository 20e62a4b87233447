#include "tasks/formula/vocabulary.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

#include "base/format.h"

namespace qtune::formula {
namespace {

constexpr Type kReal = Type::f32;
constexpr Type kWhole = Type::s32;

constexpr auto kFunctions = std::to_array<Function>({
    {Op::add, "add", 2},
    {Op::sub, "sub", 2},
    {Op::mul, "mul", 2},
    {Op::div, "div", 2},
    {Op::rem, "rem", 2, kWhole},
    {Op::min, "min", 2},
    {Op::max, "max", 2},
    {Op::neg, "neg", 1},
    {Op::abs, "abs", 1},
    {Op::less, "less", 2, {}, kWhole},
    {Op::less_equal, "less_equal", 2, {}, kWhole},
    {Op::equal, "equal", 2, {}, kWhole},
    {Op::select, "select", 3},
    {Op::fma, "fma", 3, kReal},
    {Op::sqrt, "sqrt", 1, kReal},
    {Op::floor, "floor", 1, kReal},
    {Op::round, "round", 1, kReal},
    {Op::to_half, "to_half", 1, kReal},
    {Op::exp, "exp", 1, kReal},
    {Op::log, "log", 1, kReal},
    {Op::tanh, "tanh", 1, kReal},
    {Op::erf, "erf", 1, kReal},
    {Op::sigmoid, "sigmoid", 1, kReal},
    {Op::gelu, "gelu", 1, kReal},
    {Op::sin, "sin", 1, kReal},
    {Op::cos, "cos", 1, kReal},
    {Op::real, "real", 1, kWhole, kReal},
    {Op::truncate, "truncate", 1, kReal, kWhole},
    {Op::sum, "sum", 1},
    {Op::least, "least", 1},
    {Op::greatest, "greatest", 1},
});

/// An operand's name is a view, so these live as long as the program.
template <char kLetter, int kCount>
std::string_view numbered(int position) {
  static const auto kNames = [] {
    std::array<std::string, kCount> names;
    for (int i = 0; i < kCount; ++i) names[i] = kLetter + std::to_string(i);
    return names;
  }();
  if (position >= 0 && position < kCount) return kNames[position];
  throw std::invalid_argument(
      text::format("the formula has {0}{1}; use {0}0 to {0}{2}", kLetter, position, kCount - 1));
}

Type result_of(const Function& function, const Formula& formula, std::span<const ValueId> arguments) {
  const auto type_of = [&](ValueId id) { return formula.values[id].type; };
  if (std::ssize(arguments) != function.arguments) {
    throw std::invalid_argument(text::format("the formula gives {} {} arguments; give it {}, with ; between them",
                                             function.name, arguments.size(), function.arguments));
  }
  const Type taken = function.takes.value_or(type_of(arguments.back()));
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Type wanted = function.op == Op::select && i == 0 ? kWhole : taken;
    if (type_of(arguments[i]) == wanted) continue;
    throw std::invalid_argument(text::format(
        "argument {} of {} in the formula is {}, and must be {}; convert it with {}. A literal with a point is f32",
        i + 1, function.name, name_of(type_of(arguments[i])), name_of(wanted), wanted == kReal ? "real" : "truncate"));
  }
  return function.gives.value_or(taken);
}

}  // namespace

std::span<const Function> functions() { return kFunctions; }

const Function* function_of(Op op) {
  const auto* const found = std::ranges::find(kFunctions, op, &Function::op);
  return found == kFunctions.end() ? nullptr : found;
}

std::string_view tensor_name(int position) { return numbered<'x', kMostTensors>(position); }
std::string_view store_name(int position) { return numbered<'y', kMostStores>(position); }
std::string_view scalar_name(int position) { return numbered<'c', kMostScalars>(position); }

std::vector<ValueId> inputs_of(const Value& value) {
  std::vector<ValueId> inputs = value.arguments;
  for (const Address::Term& term : value.address.terms) inputs.push_back(term.value);
  return inputs;
}

Type checked_type_of(const Formula& formula, const Value& value) {
  if (const Function* function = function_of(value.op)) return result_of(*function, formula, value.arguments);
  for (const Address::Term& term : value.address.terms) {
    if (formula.values[term.value].type == kWhole) continue;
    throw std::invalid_argument(
        text::format("the address of {} has an f32; convert it with truncate", tensor_name(value.position)));
  }
  if (reads_tensor(value.op)) return value_type_of(formula.tensors.at(value.position));
  if (value.op == Op::literal) return value_type_of(value.type);
  return value.op == Op::index ? kWhole : kReal;
}

}  // namespace qtune::formula
