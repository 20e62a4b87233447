// A formula as C++, in terms of tasks/formula/math.inc. The code is written from a parsed Formula, so only numbers and
// enumerations get into it. It must follow cpu/reals.inc or cuda/reals.cuh, in the namespace qtune.
#pragma once

#include <string>

#include "tasks/formula/formula.h"

namespace qtune {

/// Raise this when the generated code changes. A template that takes formulas adds it to its own revision.
inline constexpr int kFormulaCodeRevision = 1;

/// The class FormulaStep, which applies a formula of elements as a step of templates/epilogue.inc. Its Outputs needs:
///
///   reals[kCount]            each is a math::Real
///   read(tensor, strides)    if the formula reads elements. The result's [i] converts to a math::Real.
///   read_channels(vector)    likewise, if it reads a vector of channels
///   kOnlyReads               if true, the step makes those calls and nothing else, which serves to prefetch
std::string formula_step_code(const formula::Formula& formula);

/// Each value is the variable of this name.
std::string variable_of(formula::ValueId id);

/// "math::Real" or "math::Whole".
std::string variable_type_of(const formula::Value& value);

/// Of a literal, or of arithmetic on the variables of other values: as in "math::add(v1, v2)".
std::string expression_of(const formula::Formula& formula, formula::ValueId id);

}  // namespace qtune
