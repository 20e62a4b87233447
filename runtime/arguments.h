// The one argument of every kernel: by value on CUDA, by pointer on the CPU. Kernels include this file too, so it
// includes nothing.
#pragma once

namespace qtune {

/// Pointers are the device's and need only their element's alignment, but for `packed` and `workspace`, which need
/// 64 bytes. Strides count elements. What the workload does not name is never read.
struct Arguments {
  const void* a;
  const void* w;  // read only by packing
  const void* residual;
  void* out;
  void* packed;
  void* workspace;

  const float* a_scale;  // in memory, like a_zero, so that an earlier kernel can compute it
  const void* a_zero;
  const float* w_scale;
  const void* w_zero;
  const int* bias_i32;
  const float* bias_f32;

  long long m;
  long long a_row_stride;
  long long residual_row_stride;
  long long out_row_stride;

  int w_scale_stride;  // 1 for a scale per channel, 0 for one in all
  int residual_zero;
  int out_zero;
  float residual_scale;
  float out_scale;
  float lo;
  float hi;
};

}  // namespace qtune
