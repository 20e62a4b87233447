// What a tile's rows and columns are, and how its sums become outputs.
#pragma once

#include "templates/cpu/epilogue.inc"
#include "templates/cpu/gemm/pack.inc"

namespace qtune {

using RowSums = Vector<u32>[kVectors];

struct Row {
  const u8* start;
  Place place;
  u32 sum;  // if kNeedsRowSums
  union {
    s32 stride;    // with AMX, in the first row of a band: how far apart its rows lie, or 0 if unevenly
    u32 own_term;  // with kWinograd
  };

  /// Field by field: copying a whole Row that was just put together stalls on its own stores.
  __attribute__((always_inline)) void set(const u8* from, const Place& to, u32 row_sum) {
    start = from;
    place.out = to.out;
    if (kHasSteps) place.outer = to.outer;
    if (kHasSteps && kImages) place.pixel = to.pixel;
    place.exists = to.exists;
    if (kNeedsRowSums) sum = row_sum;
  }
};

/// With kInPlace or kOnStack: the row for `length` activations that lie together.
__attribute__((always_inline)) inline void take_row(Row& row, const AType* __restrict from, s64 length,
                                                    u8* __restrict stack_row, const Place& place) {
  const u32 sum = pack_run(from, length, reinterpret_cast<PackedA*>(stack_row));
  row.set(kOnStack ? stack_row : reinterpret_cast<const u8*>(from), place, sum);
}

/// A panel's columns, and the terms of their zero points. A vector past the last column repeats the last.
///
///   sum((a - a_zero) (w - w_zero)) = sum(a w) - w_zero sum(a) - a_zero (sum(w) - K w_zero)
struct Panel {
  template <class Product>
  Panel(const Arguments& args, const Product& product, s64 index)
      : weights(product.panel(index)), width(min(kTileN, columns_of(args) - index * kTileN)) {
    const u8* const column_sums = weights + product.runs() * product.run_steps() * kWStepBytes;
#pragma GCC unroll 1
    for (s64 v = 0; v < kVectors; ++v) {
      const s64 column = index * kTileN + min(v, (width - 1) / kLanes) * kLanes;
      columns[v] = Columns(args, product.first_channel() + column, columns_of(args) - column);
      w_zeros[v] = columns[v].weight_zeros(args) + u32(kWShift);
      if (kWinograd) columns[v].offset -= load<Vector<u32>>(column_sums + (kVectors + v) * sizeof(Vector<u32>));
      if (!kNeedsColumnSums) continue;
      const auto weight_sums = load<Vector<u32>>(column_sums + v * sizeof(Vector<u32>));
      columns[v].offset -= u32(activation_zero(args)) * (weight_sums - u32(product.depth()) * w_zeros[v]);
    }
  }

  const u8* weights;
  s64 width;
  Columns columns[kVectors];
  Vector<u32> w_zeros[kVectors];
};

template <bool kHasIdleRows>
__attribute__((noinline)) static void finish_tile(const Epilogue& __restrict epilogue, const Panel& __restrict panel,
                                                  const Row* __restrict rows, s64 count,
                                                  const RowSums* __restrict sums) {
  constexpr int kCount = kVectors <= 4 ? kVectors : kVectors / 2;
#pragma GCC unroll 1
  for (int first = 0; first < kVectors; first += kCount) {
    const s64 width = kColumnsFill<kTileN> ? kTileN : panel.width - first * kLanes;
#pragma GCC unroll 1
    for (s64 row = 0; row < count; ++row) {
      const Place& place = rows[row].place;
      if (kHasIdleRows && !place.exists) continue;
      Vector<u32> whole[kCount];
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) {
        whole[i] = sums[row][first + i];
        if (kAmx) whole[i] += panel.columns[first + i].offset;
        if (kWinograd) whole[i] -= rows[row].own_term;
        if (kWZero == ZeroPoint::channel) whole[i] -= panel.w_zeros[first + i] * rows[row].sum;
        if (kWZero != ZeroPoint::channel && kNeedsRowSums) whole[i] -= panel.w_zeros[0][0] * rows[row].sum;
      }
      epilogue.store(whole, OutImage::kContiguous && width >= kCount * kLanes, [&](int i) {
        return Target{
            {place.out, kHasSteps ? place.outer : 0, kHasSteps && kImages ? place.pixel : 0, i * kLanes < width},
            panel.columns[first + i]};
      });
    }
  }
}

}  // namespace qtune
