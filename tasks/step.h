// A step of an epilogue, as data. tasks/steps/ has a file for each. An output passes through these stages:
//
//   sum      acc += ...                                32-bit integers, wrapping
//   factor   real = float(acc) * ...
//   bias     real = fmaf(real, multiplier, ...)        the operator's scales make the multiplier
//   value    real = f(real)                            any number of steps, in any order
//   bounds   the output is clamped, and converted to its type
//
// An 8-bit output has a scale. The multiplier and every step's constants are divided by that scale beforehand, which
// costs an output nothing. If a step is not linear they are not, and the result is multiplied by 1 / scale instead.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "tasks/operand.h"
#include "tasks/operands.h"
#include "tasks/random.h"
#include "tasks/workload.h"

namespace qtune {

enum class Stage { sum, factor, bias, value, bounds };

/// One output on its way through the reference.
struct Lane {
  std::int64_t index;  // in the output, as that lies
  std::int64_t row;    // which of the output's runs it is in
  std::int64_t channel;
  std::uint32_t sum;
  float real = 0;
  float bias = 0;
  float lo = 0;  // in the output's own units
  float hi = 0;
};

/// What a step draws its operands to suit, so that it changes the outputs and does not drown them.
struct Scene {
  Type out;
  Runs shape;  // of the output
  std::int64_t channels;
  float typical_sum;
  float unit;  // the real value of one step of the output. A typical output is 40 of them.
  int out_zero;
  Pattern pattern;
};

struct Step {
  std::string_view name;  // in a key
  Stage stage;

  /// A class of this name in that file applies the step on every target; templates/epilogue.inc has the interface.
  /// Without one, kernels fold the step into their own arithmetic, under a constant such as kBiasI32.
  std::string_view kernel_class;
  std::string_view kernel_path;

  bool is_linear = true;

  /// The first two may be null.
  std::vector<Operand> (*operands)(const Operand& output, const Expr& channels) = nullptr;
  void (*draw)(const Scene& scene, Random& random, Operands& operands) = nullptr;

  /// Gives what the step does to each output. `unit` is the scale by which its constants are to be divided.
  std::function<void(Lane&)> (*reference)(const Operands& operands, float unit) = nullptr;
};

/// Whether an 8-bit output's scale can be divided out before the steps.
bool is_linear(const Epilogue& epilogue);

}  // namespace qtune
