// out = epilogue(a x w) on the CPU. dense.cpp gives the constants.
//
//   a work item    kBlockM tiles of rows by kBlockN panels of columns
//   for each panel, kBlockK of K at a time    that piece of the panel stays in L1 while the rows pass over it
//   for each tile                             kTileM rows by kTileN columns of sums stay in registers
#pragma once

#include "templates/cpu/dot.inc"
#include "templates/cpu/epilogue.inc"

namespace qtune {

constexpr s64 kBlockRows = kBlockM * kTileM;
constexpr s64 kBlockSteps = kBlockK / kGroup;

using RowSums = Vector<u32>[kVectors];

/// Weights are cold in a real model. Each tile asks for its share of the next piece while it works on this one.
struct Prefetcher {
  u64 address;
  u64 stride;
};

template <int kRows>
__attribute__((noinline)) static void multiply_tile(const u8* a, const u8* w, s64 steps, bool first, RowSums* sums,
                                                    Prefetcher ahead) {
  Vector<u32> sum[kRows * kVectors];
#pragma GCC unroll 32
  for (int i = 0; i < kRows * kVectors; ++i) sum[i] = first ? Vector<u32>{} : sums[i / kVectors][i % kVectors];

#pragma GCC unroll 1
  for (const u8* const end = a + 4 * steps; a != end;) {
    if (kPrefetch) __builtin_prefetch(reinterpret_cast<const void*>(ahead.address += ahead.stride), 0, 2);
#pragma GCC unroll 4
    for (int step = 0; step < kUnroll; ++step, a += 4, w += kWStepBytes) {
      Vector<u32> weights[kVectors];
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        const u8* const from = w + v * (kWStepBytes / kVectors);
        weights[v] = sizeof(PackedW) == sizeof(PackedA) ? load<Vector<u32>>(from) : load_widened(from);
      }
#pragma GCC unroll 16
      for (int row = 0; row < kRows; ++row) {
        const Vector<u32> activations = splat(load<u32>(a + row * s64{kARowBytes}));
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v) dot(sum[row * kVectors + v], activations, weights[v]);
      }
    }
  }

#pragma GCC unroll 32
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = sum[i];
}

inline s64 min(s64 a, s64 b) { return a < b ? a : b; }

static void multiply_panel(const Arguments& args, s64 first_row, s64 rows, s64 panel, RowSums* sums) {
  const u64 stride = kUnroll * kWStepBytes / ((rows + kTileM - 1) / kTileM);
  for (s64 step = 0; step < kSteps; step += kBlockSteps) {
    const s64 steps = min(kBlockSteps, kSteps - step);
    const u8* const w = packed_panel(args, panel) + step * kWStepBytes;
    Prefetcher ahead{reinterpret_cast<u64>(w + steps * kWStepBytes), stride};
    for (s64 row = 0; row < rows; row += kTileM, ahead.address += steps / kUnroll * stride) {
      // The tuned number of rows has a short tile of its own. Any other remainder runs on padding.
      const auto multiply = rows - row <= kTailRows ? multiply_tile<kTailRows> : multiply_tile<kTileM>;
      multiply(packed_row(args, first_row + row) + 4 * step, w, steps, step == 0, &sums[row], ahead);
    }
  }
}

/// Takes the arguments by value: the compiler then knows that no output overwrites them.
static void finish_panel(const Arguments args, s64 first_row, s64 rows, s64 panel, const RowSums* sums) {
#pragma GCC unroll 1
  for (int v = 0; v < kVectors && panel * kTileN + v * kLanes < kN; ++v) {
    const Columns columns(args, panel * kTileN + v * kLanes, column_sums(args, panel) + v * kLanes);
#pragma GCC unroll 1
    for (s64 row = 0; row < rows; ++row) store_outputs(args, first_row + row, columns, sums[row][v]);
  }
}

extern "C" void qtune_pack(const Arguments* args, s64 begin, s64 end) {
  for (s64 panel = begin; panel < end; ++panel) pack_panel(*args, panel);
}

extern "C" void qtune_pack_rows(const Arguments* args, s64 begin, s64 end) {
  const s64 padded_rows = (args->m + kTileM - 1) / kTileM * kTileM;
  for (s64 row = begin * kPackRows; row < min(end * kPackRows, padded_rows); ++row) pack_row(*args, row);
}

/// Neighbouring items share their panels, so threads that take ranges of them divide the weights.
extern "C" void qtune_dense(const Arguments* args, s64 begin, s64 end) {
  const s64 row_blocks = (args->m + kBlockRows - 1) / kBlockRows;
  RowSums sums[kBlockRows];
  for (s64 item = begin; item < end; ++item) {
    const s64 first_row = item % row_blocks * kBlockRows;
    const s64 rows = min(kBlockRows, args->m - first_row);
    const s64 first_panel = item / row_blocks * kBlockN;
    for (s64 panel = first_panel; panel < min(first_panel + kBlockN, kPanels); ++panel) {
      multiply_panel(*args, first_row, rows, panel, sums);
      finish_panel(*args, first_row, rows, panel, sums);
    }
  }
}

}  // namespace qtune
