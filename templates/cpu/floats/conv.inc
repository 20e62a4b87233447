// Convolutions of f32 on the CPU.
#pragma once

#include "templates/cpu/floats/gemm.inc"
#include "templates/floats/conv.inc"

namespace qtune {

extern "C" void qtune_pack(const Arguments* args, s64 begin, s64 end) { pack<FloatConvolution>(*args, begin, end); }
extern "C" void qtune_gemm(const Arguments* args, s64 begin, s64 end) { gemm<FloatConvolution>(*args, begin, end); }

}  // namespace qtune
