// Arithmetic, comparisons, logic and casts.
#include <cmath>

#include "base/format.h"
#include "graph/whole/nodes/site.h"

namespace qtune::whole {
namespace {

/// Kernels compute an int64 in 32 bits. The same operation on reals shows where that is not enough.
Ref checked(Op op, Ref a, Ref b, const NodeSite& site) {
  const Ref result = apply(op, {a, b});
  const bool can_overflow = op == Op::add || op == Op::sub || op == Op::mul;
  if (!can_overflow || site.output_type() != Type::s64) return result;
  const Ref estimate = apply(Op::abs, {apply(op, {cast(a, Type::f32), cast(b, Type::f32)})});
  return guard(result, less(site.flow.literal(0x1p31 - 1024), estimate),
               text::format("an integer of node '{}' does not fit in 32 bits", site.node.label()));
}

/// Of any number of inputs.
Lowering folding(Op op) {
  return [op](const NodeSite& site) -> Results {
    Ref result = site.input(0);
    for (std::size_t i = 1; i < site.input_count(); ++i) result = checked(op, result, site.input(i), site);
    return {with_gelu_recognised(result)};
  };
}

Lowering unary(Op op) {
  return [op](const NodeSite& site) -> Results { return {apply(op, {site.input(0)})}; };
}

Lowering of_one(Ref (*function)(Ref)) {
  return [function](const NodeSite& site) -> Results { return {function(site.input(0))}; };
}

Lowering comparison(Op op, bool swaps) {
  return [=](const NodeSite& site) -> Results {
    return {apply(op, {site.input(swaps ? 1 : 0), site.input(swaps ? 0 : 1)})};
  };
}

Ref negation(Ref truth) { return equal(truth, like(truth, 0)); }
Ref reciprocal(Ref x) { return div(like(x, 1), x); }
Ref ceiling(Ref x) { return apply(Op::neg, {apply(Op::floor, {apply(Op::neg, {x})})}); }
Ref tangent(Ref x) { return div(apply(Op::sin, {x}), apply(Op::cos, {x})); }
Ref is_nan(Ref x) { return negation(equal(x, x)); }

Ref sign(Ref x) { return select(less(like(x, 0), x), like(x, 1), select(less(x, like(x, 0)), like(x, -1), x)); }

Results is_infinite(const NodeSite& site) {
  const Ref x = site.input(0);
  const auto detects = [&](const char* attribute, double infinity) {
    return site.flag(attribute, /*usual=*/true) ? equal(x, like(x, infinity)) : site.flow.integer(0);
  };
  return {broadcast(apply(Op::max, {detects("detect_positive", HUGE_VAL), detects("detect_negative", -HUGE_VAL)}),
                    x->shape)};
}

Ref whole_power(Ref x, int exponent) {
  if (exponent == 1) return x;
  const Ref root = whole_power(x, exponent / 2);
  return exponent % 2 == 0 ? mul(root, root) : mul(mul(root, root), x);
}

Results power(const NodeSite& site) {
  const Ref x = site.input(0);
  const double exponent = number_of(site.input(1)).value_or(0);
  const auto shaped = [&](Ref result) -> Results { return {broadcast(result, site.output_shape())}; };
  if (exponent == std::floor(exponent) && exponent >= 1 && exponent <= 16 && x->type != Type::s64) {
    return shaped(whole_power(x, static_cast<int>(exponent)));
  }
  if (!x->is_real()) throw NotCovered("it raises integers to a power");
  if (exponent == 0.5) return shaped(apply(Op::sqrt, {x}));
  if (exponent == -0.5) return shaped(reciprocal(apply(Op::sqrt, {x})));
  if (exponent == -1) return shaped(reciprocal(x));

  // A negative number has only whole powers, whose sign alternates.
  const Ref y = cast(site.input(1), Type::f32);
  const auto is_whole = [](Ref real) { return equal(real, apply(Op::floor, {real})); };
  const Ref size = apply(Op::exp, {mul(y, apply(Op::log, {apply(Op::abs, {x})}))});
  const Ref signed_size = select(is_whole(mul(y, like(y, 0.5))), size, apply(Op::neg, {size}));
  const Ref of_negative = select(is_whole(y), signed_size, apply(Op::sqrt, {x}));  // which is NaN
  return {select(equal(y, like(y, 0)), like(y, 1), select(less(x, like(x, 0)), of_negative, size))};
}

/// Without `fmod`, the result has the divisor's sign.
Results modulo(const NodeSite& site) {
  const Ref divisor = site.input(1);
  if (divisor->is_real()) throw NotCovered("it takes a remainder of reals");
  const Ref remainder = apply(Op::rem, {site.input(0), divisor});
  if (site.flag("fmod")) return {remainder};
  const Ref zero = like(divisor, 0);
  const Ref is_right = apply(Op::max, {equal(remainder, zero), equal(less(remainder, zero), less(divisor, zero))});
  return {select(is_right, remainder, add(remainder, divisor))};
}

Results clip(const NodeSite& site) {
  Ref x = site.input(0);
  const auto bound = [&](std::size_t position, const char* attribute) {
    return site.node.attributes.contains(attribute) ? site.real_attribute(attribute, 0) : site.optional(position);
  };
  if (const Ref lo = bound(1, "min")) x = select(less(x, lo), lo, x);
  if (const Ref hi = bound(2, "max")) x = select(less(hi, x), hi, x);
  return {x};
}

Results cast_node(const NodeSite& site) {
  const Ref x = site.input(0);
  if (site.graph[site.node.output()].element == Element::boolean) return {negation(negation(x))};
  if (!x->is_real() && site.output_type() == Type::f16) return {cast(x, Type::f32)};  // it may be a product's sums
  const Ref result = cast(x, site.output_type());
  if (!x->is_real() || result->type != Type::s64) return {result};
  return {guard(result, less(site.flow.literal(0x1p31 - 1024), apply(Op::abs, {x})),
                text::format("an integer of node '{}' does not fit in 32 bits", site.node.label()))};
}

Results average(const NodeSite& site) {
  const Ref sum = folding(Op::add)(site).front();
  return {div(sum, like(sum, static_cast<double>(site.input_count())))};
}

Results triangle(const NodeSite& site) {
  const Ref x = site.input(0);
  if (x->rank() < 2) throw NotCovered("its input is no matrix");
  const auto iota = [&](std::size_t axis) { return site.flow.iota(x->rank(), axis, x->shape[axis]); };
  const Ref diagonal = add(iota(x->rank() - 2), site.has(1) ? site.input(1) : site.flow.integer(0));
  const Ref column = iota(x->rank() - 1);
  const bool is_upper = site.flag("upper", /*usual=*/true);
  return {select(is_upper ? less(column, diagonal) : less(diagonal, column), like(x, 0), x)};
}

}  // namespace

Lowerings arithmetic_lowerings() {
  return {
      {"Add", folding(Op::add)},
      {"Sum", folding(Op::add)},
      {"Sub", folding(Op::sub)},
      {"Mul", folding(Op::mul)},
      {"Div", folding(Op::div)},
      {"Min", folding(Op::min)},
      {"Max", folding(Op::max)},
      {"And", folding(Op::min)},
      {"Or", folding(Op::max)},
      {"Xor", [](const NodeSite& site) -> Results { return {negation(equal(site.input(0), site.input(1)))}; }},
      {"Not", of_one(negation)},
      {"Mean", average},
      {"Pow", power},
      {"Mod", modulo},
      {"Neg", unary(Op::neg)},
      {"Abs", unary(Op::abs)},
      {"Sqrt", unary(Op::sqrt)},
      {"Exp", unary(Op::exp)},
      {"Log", unary(Op::log)},
      {"Erf", unary(Op::erf)},
      {"Sin", unary(Op::sin)},
      {"Cos", unary(Op::cos)},
      {"Tanh", unary(Op::tanh)},
      {"Sigmoid", unary(Op::sigmoid)},
      {"Floor", unary(Op::floor)},
      {"Round", unary(Op::round)},
      {"Ceil", of_one(ceiling)},
      {"Tan", of_one(tangent)},
      {"Reciprocal", of_one(reciprocal)},
      {"Sign", of_one(sign)},
      {"IsNaN", of_one(is_nan)},
      {"IsInf", is_infinite},
      {"Equal", comparison(Op::equal, /*swaps=*/false)},
      {"Less", comparison(Op::less, false)},
      {"LessOrEqual", comparison(Op::less_equal, false)},
      {"Greater", comparison(Op::less, true)},
      {"GreaterOrEqual", comparison(Op::less_equal, true)},
      {"Where", [](const NodeSite& site) -> Results { return {select(site.input(0), site.input(1), site.input(2))}; }},
      {"Clip", clip},
      {"Cast", cast_node},
      {"CastLike", cast_node},
      {"Trilu", triangle},
  };
}

}  // namespace qtune::whole
