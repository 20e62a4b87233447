// The kernels' half of row_scale.cpp.
#pragma once

namespace qtune {

class RowScale {
 public:
  QTUNE_INLINE explicit RowScale(const Arguments& args) : scales_(args.row_scale) {}

  template <class Outputs>
  QTUNE_ALWAYS_INLINE void apply(Outputs& outputs) const {
    const f32 scale = scales_[outputs.row()];
    QTUNE_UNROLL
    for (int i = 0; i < Outputs::kCount; ++i) outputs.reals[i] *= scale;
  }

 private:
  const f32* scales_;
};

}  // namespace qtune
