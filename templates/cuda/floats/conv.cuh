// Convolutions of f32 on CUDA.
#pragma once

#include "templates/cuda/floats/gemm.cuh"
#include "templates/floats/conv.inc"

namespace qtune {

extern "C" __global__ __launch_bounds__(kPackThreads) void qtune_pack(const Arguments args) {
  pack<FloatConvolution>(args);
}
extern "C" __global__ __launch_bounds__(kThreads, 1) void qtune_gemm(const Arguments args) {
  gemm<FloatConvolution>(args);
}

}  // namespace qtune
