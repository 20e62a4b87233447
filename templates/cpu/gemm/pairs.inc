// One step of the GEMM core. With kPairs, a processor without VNNI takes four bytes a lane, as one with VNNI does:
// vpmaddubsw adds each pair of products in 16 bits, and vpmaddwd by ones adds the two pairs. That is three instructions
// where widened operands take four. It is exact because the workload promises narrow pairs of weights, which
// tasks/operators/weight_pairs.h defines. The ones that sum a row or a column make small pairs too.
#pragma once

#include "templates/cpu/gemm/dot.inc"

namespace qtune {

inline void dot_step(Vector<u32>& sum, Vector<u32> a, Vector<u32> w) {
#if defined(__AVX2__)
  if constexpr (kPairs) {
    Vector<u32> pairs;
    asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum), "=&v"(pairs)
        : "v"(a), "v"(w), "v"(splat(0x00010001u)));
    return;
  }
#endif
  dot(sum, a, w);
}

}  // namespace qtune
