// dense and batch_matmul, for the f32 GEMMs. operands.inc has the interface.
#pragma once

#include "templates/floats/operands.inc"

namespace qtune {

class FloatMatmul {
 public:
  static constexpr s32 kRun = kATransposed ? 1 : 0;

  QTUNE_INLINE static u32 count(const Arguments& args) { return matrices_of(args); }

  QTUNE_INLINE FloatMatmul(const Arguments& args, u32 product)
      : index(kRunTimeSizes ? product : 0),
        args_(args),
        a_(args.a + matrix_offset(args, args.a_stride, index)),
        w_(args.w + matrix_offset(args, RunTime<>(args).w_stride, index)),
        out_(matrix_offset(args, args.out_stride, index)) {}

  QTUNE_INLINE s64 rows() const { return args_.m; }
  QTUNE_INLINE s32 depth() const { return depth_of(args_); }
  QTUNE_INLINE s32 first_channel() const { return 0; }

  QTUNE_INLINE Place place(s64 row) const { return {out_ + row * args_.out_stride.row, index * rows() + row, 0, true}; }

  QTUNE_INLINE Window window(s64 row) const { return {a_ + row * (kATransposed ? 1 : args_.a_stride.row), 0, 0}; }
  QTUNE_INLINE Term term(u32 k) const { return {k * (kATransposed ? args_.a_stride.row : 1), 0, 0}; }
  QTUNE_INLINE static bool is_input(const Window&, const Term&) { return true; }

  QTUNE_INLINE const f32* weight(u32 column, u32 k) const {
    const s64 stride = RunTime<>(args_).w_stride.row;
    return w_ + (kWeightsKN ? k * stride + column : column * stride + k);
  }

  u32 index;

 private:
  const Arguments& args_;
  const f32* a_;
  const f32* w_;
  s64 out_;
};

}  // namespace qtune
