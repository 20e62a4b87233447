// Activation functions. Each keeps NaN.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "graph/whole/nodes/site.h"

namespace qtune::whole {
namespace {

using Activation = Ref (*)(Ref x, const NodeSite& site);

Ref where_negative(Ref x, Ref below) { return select(less(x, like(x, 0)), below, x); }
Ref relu(Ref x) { return where_negative(x, like(x, 0)); }
Ref exp_minus_one(Ref x) { return sub(apply(Op::exp, {x}), like(x, 1)); }

Ref hard_sigmoid(Ref x, Ref slope, Ref shift) {
  const Ref line = relu(add(mul(x, slope), shift));
  return select(less(like(x, 1), line), like(x, 1), line);
}

/// log(1 + exp(x)), in a form that does not overflow.
Ref softplus(Ref x) {
  const Ref tail = apply(Op::exp, {apply(Op::neg, {apply(Op::abs, {x})})});
  return add(relu(x), apply(Op::log, {add(tail, like(x, 1))}));
}

Ref with_bias(Ref x, const NodeSite& site) { return site.has(1) ? add(x, site.input(1)) : x; }

Ref selu(Ref x, const NodeSite& site) {
  const Ref below = mul(exp_minus_one(x), site.real_attribute("alpha", 1.6732632423543772));
  return mul(where_negative(x, below), site.real_attribute("gamma", 1.0507009873554805));
}

Ref celu(Ref x, const NodeSite& site) {
  const Ref alpha = site.real_attribute("alpha", 1);
  return where_negative(x, mul(exp_minus_one(div(x, alpha)), alpha));
}

Ref gelu(Ref x, const NodeSite& site) {
  return site.node.word("approximate") == "tanh" ? gelu_by_tanh(x) : apply(Op::gelu, {x});
}

Ref swish(Ref x, Ref factor) { return mul(x, apply(Op::sigmoid, {mul(x, factor)})); }

bool is(Ref tensor, Op op) { return tensor->form == Form::pointwise && tensor->op == op; }
bool is_near(Ref tensor, double number) { return std::abs(number_of(tensor).value_or(0) / number - 1) < 1e-6; }

/// The other input, if the tensor is that operation with that number.
Ref besides(Ref tensor, Op op, double number) {
  if (!is(tensor, op)) return nullptr;
  if (is_near(tensor->inputs[1], number)) return tensor->inputs[0];
  return op != Op::div && is_near(tensor->inputs[0], number) ? tensor->inputs[1] : nullptr;
}

/// x, if the tensor is 1 + erf(x / sqrt(2)).
Ref gated_by(Ref tensor) {
  const Ref erf = besides(tensor, Op::add, 1);
  if (erf == nullptr || !is(erf, Op::erf)) return nullptr;
  const Ref divided = besides(erf->inputs[0], Op::div, std::numbers::sqrt2);
  return divided != nullptr ? divided : besides(erf->inputs[0], Op::mul, 1 / std::numbers::sqrt2);
}

}  // namespace

Ref with_gelu_recognised(Ref product) {
  if (!is(product, Op::mul)) return product;
  for (std::size_t side = 0; side < 2; ++side) {
    const Ref pair = product->inputs[side];
    if (!is(pair, Op::mul)) continue;
    const std::array factors{pair->inputs[0], pair->inputs[1], product->inputs[1 - side]};
    std::array order{0, 1, 2};
    do {
      const Ref x = factors.at(order[0]);
      if (is_near(factors.at(order[1]), 0.5) && gated_by(factors.at(order[2])) == x) return apply(Op::gelu, {x});
    } while (std::ranges::next_permutation(order).found);
  }
  return product;
}

/// 0.5 x (1 + tanh(u)) is x sigmoid(2 u).
Ref gelu_by_tanh(Ref tensor) {
  const double slope = 2 * std::sqrt(2 / std::numbers::pi);
  return swish(tensor, apply(Op::fma, {mul(tensor, tensor), like(tensor, slope * 0.044715), like(tensor, slope)}));
}

Lowerings activation_lowerings() {
  using Site = const NodeSite&;
  const std::map<std::string, Activation> activations{
      {"Relu", [](Ref x, Site) { return relu(x); }},
      {"LeakyRelu", [](Ref x, Site site) { return where_negative(x, mul(x, site.real_attribute("alpha", 0.01))); }},
      {"PRelu", [](Ref x, Site site) { return where_negative(x, mul(x, site.input(1))); }},
      {"ThresholdedRelu",
       [](Ref x, Site site) { return select(less(site.real_attribute("alpha", 1), x), x, like(x, 0)); }},
      {"Elu",
       [](Ref x, Site site) { return where_negative(x, mul(exp_minus_one(x), site.real_attribute("alpha", 1))); }},
      {"Selu", selu},
      {"Celu", celu},
      {"Softplus", [](Ref x, Site) { return softplus(x); }},
      {"Softsign", [](Ref x, Site) { return div(x, add(apply(Op::abs, {x}), like(x, 1))); }},
      {"Mish", [](Ref x, Site) { return mul(x, apply(Op::tanh, {softplus(x)})); }},
      {"HardSigmoid",
       [](Ref x, Site site) {
         return hard_sigmoid(x, site.real_attribute("alpha", 0.2), site.real_attribute("beta", 0.5));
       }},
      {"HardSwish", [](Ref x, Site) { return mul(x, hard_sigmoid(x, like(x, 1.0 / 6), like(x, 0.5))); }},
      {"Swish", [](Ref x, Site site) { return swish(x, site.real_attribute("alpha", 1)); }},
      {"QuickGelu", [](Ref x, Site site) { return swish(x, site.real_attribute("alpha", 1.702)); }},
      {"Gelu", gelu},
      {"BiasGelu", [](Ref x, Site site) { return apply(Op::gelu, {with_bias(x, site)}); }},
      {"FastGelu", [](Ref x, Site site) { return gelu_by_tanh(with_bias(x, site)); }},
  };
  Lowerings lowerings;
  for (const auto& [op, function] : activations) {
    lowerings[op] = [activation = function](Site site) -> Results { return {activation(site.input(0), site)}; };
  }
  return lowerings;
}

}  // namespace qtune::whole
