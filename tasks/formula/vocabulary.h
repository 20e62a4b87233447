// What each Op is called and what it takes, for the code that reads, writes, checks and compiles formulas.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tasks/formula/formula.h"

namespace qtune::formula {

struct Function {
  Op op;
  std::string_view name;  // in a formula's text, and in math.inc
  int arguments;
  std::optional<Type> takes;  // none: all f32 or all s32
  std::optional<Type> gives;  // none: what it takes
};

/// Every Op that has arguments.
std::span<const Function> functions();

/// Null for an Op without arguments.
const Function* function_of(Op op);

constexpr bool is_reduction(Op op) { return op == Op::sum || op == Op::least || op == Op::greatest; }
constexpr bool reads_tensor(Op op) { return op == Op::load || op == Op::element || op == Op::channel; }

/// The type as which a tensor's elements are read.
constexpr Type value_type_of(Type element) {
  return element == Type::f16 || element == Type::f32 ? Type::f32 : Type::s32;
}

/// Its arguments, and the terms of its address.
std::vector<ValueId> inputs_of(const Value& value);

/// The type of a value of that formula, by its inputs. Throws std::invalid_argument if they do not suit its Op.
Type checked_type_of(const Formula& formula, const Value& value);

/// The same computation in the one form that text_of() writes: each value once, only those that are needed, in the
/// order in which they are first needed. Throws std::invalid_argument for a formula that breaks a rule of formula.h,
/// other than those which depend on a map's shape.
Formula canonical(const Formula& formula);

}  // namespace qtune::formula
