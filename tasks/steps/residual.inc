// The kernels' half of residual.cpp.
#pragma once

namespace qtune {

class Residual {
 public:
  QTUNE_INLINE explicit Residual(const Arguments& args)
      : tensor_(args.residual),
        strides_(args.residual_stride),
        zero_(args.residual_zero),
        multiplier_(in_working_units(args, args.residual_scale)) {}

  template <class Outputs>
  QTUNE_ALWAYS_INLINE void apply(Outputs& outputs) const {
    auto residuals = outputs.read(tensor_, strides_);
    QTUNE_UNROLL
    for (int i = 0; i < Outputs::kCount; ++i) {
      const auto centered = sizeof(*tensor_) == 1 ? residuals[i] - zero_ : residuals[i];
      outputs.reals[i] = Outputs::fma(centered, Outputs::splat(multiplier_), outputs.reals[i]);
    }
  }

 private:
  decltype(Arguments::residual) tensor_;
  Strides strides_;
  f32 zero_;
  f32 multiplier_;
};

}  // namespace qtune
