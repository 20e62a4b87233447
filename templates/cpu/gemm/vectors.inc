// The innermost loop in vector registers: one tile by one piece of K.
#pragma once

#include "templates/cpu/gemm/piece.inc"
#include "templates/cpu/gemm/winograd.inc"

namespace qtune {

template <int kRows, class Product>
__attribute__((noinline)) static void multiply_tile(const Product& product, const Piece& piece, const Row* rows,
                                                    const u8* w, const Panel& panel, RowSums* sums, Prefetcher ahead) {
  constexpr int kAtOnce = kWinograd ? 2 : 1;  // steps
  Vector<u32> sum[kRows * kVectors];
  const bool first = kOnePiece || (piece.first_run == 0 && piece.first_step == 0);
#pragma GCC unroll 32
  for (int i = 0; i < kRows * kVectors; ++i) {
    sum[i] = first ? panel.columns[i % kVectors].offset : sums[i / kVectors][i % kVectors];
  }
  const u8* start[kRows];
#pragma GCC unroll 16
  for (int row = 0; row < kRows; ++row) {
    start[row] = Product::kRowStride == 0 ? rows[row].start : rows[0].start + row * Product::kRowStride;
  }

#pragma GCC unroll 1
  for (s64 run = 0; run < (Product::kOneRun ? 1 : piece.runs); ++run) {
    s64 at = product.run_offset(piece.first_run + run) + 4 * piece.first_step;
    const s64 end = at + 4 * piece.steps;
#pragma GCC unroll 1
    do {
      prefetch(ahead);
#pragma GCC unroll 4
      for (int step = 0; step < kUnroll; step += kAtOnce, at += 4 * kAtOnce, w += kAtOnce * kWStepBytes) {
        Vector<u32> weights[kAtOnce * kVectors];
#pragma GCC unroll 8
        for (int v = 0; v < kAtOnce * kVectors; ++v) weights[v] = load_weights(w, v);
#pragma GCC unroll 16
        for (int row = 0; row < kRows; ++row) {
          const Vector<u32> a[2]{splat(load<u32>(start[row] + at)),
                                 splat(load<u32>(start[row] + at + 4 * (kAtOnce - 1)))};
#pragma GCC unroll 8
          for (int v = 0; v < kVectors; ++v) {
            if constexpr (kWinograd) dot_crosswise(sum[row * kVectors + v], a, weights[v], weights[kVectors + v]);
            if constexpr (!kWinograd) dot_step(sum[row * kVectors + v], a[0], weights[v]);
          }
        }
      }
    } while (at != end);
  }

#pragma GCC unroll 32
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = sum[i];
}

}  // namespace qtune
