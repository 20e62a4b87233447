// How the kernels of every target apply the steps of an epilogue that they do not fold. tasks/step.h has the stages. A
// program names its steps in two chains, FactorSteps and ValueSteps. A formula is the last of the latter, and
// formula_code.h writes it. A step is a class with
//
//   explicit Step(const Arguments&)     copies what it needs
//   void apply(Outputs&) const          changes outputs.reals
//
// Each target has an Outputs of its own, which holds some neighbouring outputs:
//
//   reals[kCount]            each is one f32 on CUDA, and a vector of them on the CPU
//   splat(f32), fma(a, b, c) give such a value. The usual arithmetic, comparisons and ?: work on it too.
//   read(tensor, strides)    gives, for each of the reals, its elements of a tensor that has the output's shape
//   read_channels(vector)    likewise, of an f32 vector that has an element for each output channel
//   kOnlyReads               whether `reals` are thrown away, so that a step need only make those two calls
//   row()                    of a matmul, counted through all of its matrices
#pragma once

namespace qtune {

/// A linear epilogue works in units of an 8-bit output's scale, and any other in real units.
template <class Real>
QTUNE_INLINE Real in_working_units(const Arguments& args, Real value) {
  return sizeof(OutType) == 1 && kLinear ? value / args.out_scale : value;
}

constexpr bool kScalesLast = sizeof(OutType) == 1 && !kLinear;

template <class... Steps>
struct Chain : Steps... {
  static constexpr bool kIsEmpty = sizeof...(Steps) == 0;

  QTUNE_INLINE explicit Chain(const Arguments& args) : Steps(args)... {}

  template <class Outputs>
  QTUNE_ALWAYS_INLINE void apply(Outputs& outputs) const {
    (Steps::apply(outputs), ...);
  }
};

}  // namespace qtune
