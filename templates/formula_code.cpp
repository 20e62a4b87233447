#include "templates/formula_code.h"

#include <cmath>

#include "base/format.h"
#include "tasks/formula/elements.h"
#include "tasks/formula/vocabulary.h"

namespace qtune {
namespace {

using formula::Formula;
using formula::Op;
using formula::Value;
using formula::ValueId;

std::string literal_code(const Value& literal) {
  const double number = literal.number;
  if (literal.type == Type::s32) return text::format("math::splat(s32{{{}}})", static_cast<std::int32_t>(number));
  if (std::isnan(number)) return "math::not_a_number()";
  const char* const sign = std::signbit(number) ? "-" : "";
  if (std::isinf(number)) return text::format("{}math::infinity()", sign);
  return text::format("math::splat({}0x{:a}f)", sign, std::fabs(number));
}

/// A minimum or maximum with such a literal is one instruction on x86, as it has no zeros to order.
bool is_plain_bound(const Value& value) {
  return value.op == Op::literal && value.type == Type::f32 && value.number != 0 && !std::isnan(value.number);
}

/// Of a value in FormulaStep's loop over the outputs. The tensor x0 has been read into read0.
std::string step_expression(const Formula& formula, ValueId id) {
  const Value& value = formula.values[id];
  if (value.op == Op::given) return "outputs.reals[i]";
  if (value.op == Op::scalar) return text::format("math::splat(c{}_)", value.position);
  // 8-bit elements are read as reals. Mostly that is what they are wanted as, and then the s32 is never made.
  const Value& read = value.op == Op::real ? formula.values[value.arguments[0]] : value;
  if (!formula::reads_tensor(read.op)) return expression_of(formula, id);
  const std::string real = text::format("read{}[i]", read.position);
  return value.type == Type::f32 ? real : text::format("math::truncate({})", real);
}

}  // namespace

std::string variable_of(ValueId id) { return text::format("v{}", id); }

std::string variable_type_of(const Value& value) { return value.type == Type::f32 ? "math::Real" : "math::Whole"; }

std::string expression_of(const Formula& formula, ValueId id) {
  const Value& value = formula.values[id];
  if (value.op == Op::literal) return literal_code(value);
  for (int side = 0; side < 2 && (value.op == Op::min || value.op == Op::max); ++side) {
    if (!is_plain_bound(formula.values[value.arguments[side]])) continue;
    return text::format("math::{}({}, {})", value.op == Op::min ? "at_most" : "at_least",
                        variable_of(value.arguments[1 - side]), variable_of(value.arguments[side]));
  }
  std::string arguments;
  for (const ValueId argument : value.arguments) arguments += (arguments.empty() ? "" : ", ") + variable_of(argument);
  return text::format("math::{}({})", formula::function_of(value.op)->name, arguments);
}

std::string formula_step_code(const Formula& formula) {
  std::string copies;
  std::string members;
  const auto add_member = [&](std::string_view name) {
    copies += text::format("    {0}_ = args.{0};\n", name);
    members += text::format("  decltype(Arguments::{0}) {0}_;\n", name);
  };
  for (int i = 0; i < formula.scalars; ++i) add_member(formula::scalar_name(i));

  std::string reads;
  for (int i = 0; i < std::ssize(formula.tensors); ++i) {
    add_member(formula::tensor_name(i));
    if (formula::is_channel_vector(formula, i)) {
      reads += text::format("    [[maybe_unused]] auto read{0} = outputs.read_channels(x{0}_);\n", i);
    } else {
      add_member(text::format("x{}_stride", i));
      reads += text::format("    [[maybe_unused]] auto read{0} = outputs.read(x{0}_, x{0}_stride_);\n", i);
    }
  }

  std::string values;
  const auto count = static_cast<ValueId>(formula.values.size());
  for (ValueId id = 0; id < count; ++id) {
    values += text::format("        [[maybe_unused]] const {} {} = {};\n", variable_type_of(formula.values[id]),
                           variable_of(id), step_expression(formula, id));
  }
  return text::format(R"(class FormulaStep {{
 public:
  QTUNE_INLINE explicit FormulaStep(const Arguments& args) {{
{}  }}

  template <class Outputs>
  QTUNE_ALWAYS_INLINE void apply(Outputs& outputs) const {{
{}    if constexpr (!Outputs::kOnlyReads) {{
      QTUNE_UNROLL
      for (int i = 0; i < Outputs::kCount; ++i) {{
{}        outputs.reals[i] = {};
      }}
    }}
  }}

 private:
{}}};
)",
                      copies, reads, values, variable_of(count - 1), members);
}

}  // namespace qtune
