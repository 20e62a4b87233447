// pool: the maximum or the average of each window of NHWC images. pool_reference.cpp defines the results.
#pragma once

#include "tasks/operators/product.h"

namespace qtune {

enum class PoolKind {
  max,                 // of the taps that lie in the image. `out` is `a`, and there are no scalars.
  average,             // of those taps
  average_of_padding,  // the same sum, divided by the taps that lie in the image or its padding
};

/// An average of floats adds up each row of its window by itself, or each run of this many taps of a longer row.
inline constexpr std::int64_t kPoolRunTaps = 128;

/// The operands are `a` and `out`. An average has scalars too: `a_scale_value` and the s32 `a_zero_value` if `a` has 8
/// bits, and `out_scale` and `out_zero` if `out` has.
struct Pooling {
  PoolKind kind = PoolKind::max;
  std::int64_t batch = 1;  // a run-time size
  std::int64_t channels = 1;
  /// As a convolution's. `output_pad` is further padding at the end, which no average counts: ONNX's ceil_mode.
  Axis y;
  Axis x;
  Type a = Type::f32;  // s8, u8 or f32
  Type out = Type::f32;

  /// The output's size along `y` or `x`.
  static std::int64_t outputs(const Axis& axis);

  Image input_image() const { return {channels, y.size, x.size, channels}; }
  Image output_image() const { return {channels, outputs(y), outputs(x), channels}; }

  bool operator==(const Pooling&) const = default;
};

const Operator& pool_operator();
Workload workload_of(const Pooling& pool);
Pooling pooling_of(const Workload& workload);

Bytes pool_reference(const Pooling& pool, const Operands& operands);

}  // namespace qtune
