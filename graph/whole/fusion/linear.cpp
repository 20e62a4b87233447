#include "graph/whole/fusion/linear.h"

#include <algorithm>
#include <cmath>

#include "graph/whole/fusion/reader.h"
#include "tasks/operators/product.h"

namespace qtune::whole {
namespace {

/// One for all channels, or one for each.
using Constants = std::vector<float>;

bool is_factor(Op op) { return op == Op::mul || op == Op::div; }

/// What the step adds to `value`, subtracts from it, or multiplies or divides it by. None unless those are constants
/// that a scale or a bias can take in.
Constants constants_in(const formula::Value& step, ValueId value, const Draft& draft, const Agenda& agenda,
                       std::int64_t channels) {
  const bool commutes = step.op == Op::add || step.op == Op::mul;
  if (!commutes && ((step.op != Op::sub && step.op != Op::div) || step.arguments[0] != value)) return {};
  const ValueId other = step.arguments[step.arguments[0] == value ? 1 : 0];
  Constants constants;
  if (const auto number = draft.constant(other)) constants = {*number};
  if (draft[other].op == Op::channel)
    constants = agenda.numbers(draft.tensors[draft[other].position], Type::f32, channels);
  const auto is_tame = [&](float number) { return is_factor(step.op) ? std::isnormal(number) : std::isfinite(number); };
  return std::ranges::all_of(constants, is_tame) ? constants : Constants();
}

void update(Constants& values, Op op, const Constants& others) {
  values.resize(std::max(values.size(), others.size()), values[0]);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float other = others[i % others.size()];
    switch (op) {
      case Op::add: values[i] += other; break;
      case Op::sub: values[i] -= other; break;
      case Op::mul: values[i] *= other; break;
      default: values[i] /= other;
    }
  }
}

}  // namespace

std::optional<ValueId> sole_user(const Draft& draft, ValueId id) {
  std::optional<ValueId> user;
  for (ValueId other = id; other < std::ssize(draft.formula.values); ++other) {
    const std::int64_t uses = std::ranges::count(draft[other].arguments, id);
    if (uses > 1 || (uses == 1 && user)) return std::nullopt;
    if (uses == 1) user = other;
  }
  return user;
}

ValueId take_linear_start(Job& product, Draft& draft, ValueId last, Agenda& agenda) {
  const ValueId given = draft.add({.op = Op::given});
  Product own = product_of(product.call.workload);
  const std::int64_t channels = dimensions_of(own).channels;
  Constants scales = constant_operand(product, "w_scale", agenda, 1);
  Constants biases = constant_operand(product, "bias_f32", agenda, 0);
  if (steps::residual_of(own.epilogue) || scales.empty() || biases.empty()) return given;

  ValueId reached = given;
  for (auto user = sole_user(draft, reached); reached != last && user; user = sole_user(draft, reached)) {
    const formula::Value& step = draft[*user];
    const Constants others = constants_in(step, reached, draft, agenda, channels);
    if (others.empty()) break;
    update(biases, step.op, others);
    if (is_factor(step.op)) {
      update(scales, step.op, others);
    } else {
      own.epilogue.add(steps::kBiasF32);
    }
    reached = *user;
  }
  if (reached == given) return given;

  product.call.workload = workload_of(own);
  product.call.tensors["w_scale"] = {agenda.add_reals(scales)};
  product.call.scalars.set_scalar("w_scale_per_channel", scales.size() == 1 ? 0 : 1);
  biases.resize(channels, biases[0]);
  if (own.epilogue.has(steps::kBiasF32)) product.call.tensors["bias_f32"] = {agenda.add_reals(biases)};
  return reached;
}

}  // namespace qtune::whole
