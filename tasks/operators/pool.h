// pool: the maximum or the average of each window of NHWC images.
#pragma once

#include "tasks/operators/product.h"

namespace qtune {

enum class PoolKind {
  max,                 // of the taps that lie in the image. `out` is `a`, and there are no scalars.
  average,             // of those taps
  average_of_padding,  // the same sum, divided by the taps that lie in the image or its padding
};

/// The operands are `a` and `out`. An average has scalars too: `a_scale` and the s32 `a_zero_value` if `a` has 8 bits,
/// and `out_scale` and `out_zero` if `out` has.
struct Pooling {
  PoolKind kind = PoolKind::max;
  std::int64_t batch = 1;  // a run-time size
  std::int64_t channels = 1;
  /// As a convolution's. `output_pad` is further padding at the end, which no average counts: ONNX's ceil_mode.
  Axis y;
  Axis x;
  Type a = Type::f32;  // s8, u8 or f32
  Type out = Type::f32;

  bool operator==(const Pooling&) const = default;
};

const Operator& pool_operator();
Workload workload_of(const Pooling& pool);
Pooling pooling_of(const Workload& workload);

}  // namespace qtune
