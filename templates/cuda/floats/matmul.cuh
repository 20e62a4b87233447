// dense and batch_matmul of f32 on CUDA.
#pragma once

#include "templates/cuda/floats/gemm.cuh"
#include "templates/floats/matmul.inc"

namespace qtune {

extern "C" __global__ __launch_bounds__(kPackThreads) void qtune_pack(const Arguments args) { pack<FloatMatmul>(args); }
extern "C" __global__ __launch_bounds__(kThreads, 1) void qtune_gemm(const Arguments args) { gemm<FloatMatmul>(args); }

}  // namespace qtune
