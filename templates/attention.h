// What the descriptions of attention's templates share.
#pragma once

#include "tasks/formula/elements.h"
#include "tasks/operators/attention.h"
#include "templates/formula_code.h"
#include "templates/program.h"
#include "templates/template.h"
#include "templates/tiles.h"

namespace qtune {

/// Those of the knobs, and those that softmax.inc and every attention kernel read.
inline Constants attention_constants(const Attention& attention, const Config& config) {
  Constants constants(workload_of(attention), config);
  constants.add_type("QkvType", attention.qkv);
  constants.add_type("PType", attention.p);
  constants.add_type("OutType", attention.out);
  constants.add("kDepth", attention.depth);
  constants.add("kHasZeros", attention.has_zeros);
  constants.add("kHasFactors", attention.has_factors);
  const bool has_masks = !formula::parse_of_elements(attention.formula).tensors.empty();
  constants.add("kMasksHaveRows", has_masks && attention.masks != Masks::keys);
  return constants;
}

/// `reals` is the target's arithmetic of formulas.
inline Program attention_program(const Constants& constants, std::string_view reals, std::string_view kernel) {
  const formula::Formula formula = formula::parse_of_elements(constants.workload().formula);
  return make_program(constants, reals, formula_step_code(formula), kernel);
}

/// The attentions of one run.
inline Expr run_time_heads() { return Expr::named("batch") * Expr::named("heads"); }

/// Makes a template's function, which takes a Workload, of one that takes an Attention.
auto of_attention(auto function) {
  return [=](const Workload& workload, const auto&... others) { return function(attention_of(workload), others...); };
}

}  // namespace qtune
