// dense and batch_matmul of f32 on the CPU.
#pragma once

#include "templates/cpu/floats/gemm.inc"
#include "templates/floats/matmul.inc"

namespace qtune {

extern "C" void qtune_pack(const Arguments* args, s64 begin, s64 end) { pack<FloatMatmul>(*args, begin, end); }
extern "C" void qtune_gemm(const Arguments* args, s64 begin, s64 end) { gemm<FloatMatmul>(*args, begin, end); }

}  // namespace qtune
