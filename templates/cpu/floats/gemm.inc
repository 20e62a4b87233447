// The f32 GEMM on the CPU. gemm.cpp gives the constants, and templates/floats/operands.inc says what a Product is.
//
//   a work item            kBlockM tiles of rows by kBlockN panels of columns
//   for each piece of K    its rows are gathered on the stack, unless they are read where they lie
//   for each panel         that piece of the panel stays in a cache while the rows pass over it
//   for each tile          kTileM rows by kTileN columns of sums stay in registers
//
// A sum goes on from where the piece before left it, so its terms keep the order of K whatever the knobs are.
//
// The packed layout is [product][panel][k][kTileN], with zeros past the last column.
#pragma once

#include "templates/cpu/epilogue.inc"
#include "templates/cpu/floats/gather.inc"

namespace qtune {

constexpr s64 kBlockRows = kBlockM * kTileM;

using RowSums = Vector<f32>[kVectors];

inline s64 panels_of(const Arguments& args) { return (columns_of(args) + kTileN - 1) / kTileN; }

inline f32* packed_panel(const Arguments& args, s64 product, s64 panel) {
  return static_cast<f32*>(args.packed) + (product * panels_of(args) + panel) * depth_of(args) * kTileN;
}

/// Items are [product][panel].
template <class Product>
inline void pack(const Arguments& args, s64 begin, s64 end) {
  for (s64 item = begin; item < end; ++item) {
    const Product product(args, item / panels_of(args));
    const s64 first = item % panels_of(args) * kTileN;
    const s64 columns = min(kTileN, columns_of(args) - first);
    f32* to = packed_panel(args, product.index, first / kTileN);
#pragma GCC unroll 1
    for (s64 k = 0; k < product.depth(); ++k, to += kTileN) {
      clear_floats(to, kTileN);
      if (!kImages && kWeightsKN) {
        copy_floats(to, product.weight(first, k), columns);
        continue;
      }
#pragma GCC unroll 1
      for (s64 column = 0; column < columns; ++column) to[column] = *product.weight(first + column, k);
    }
  }
}

/// Some terms of one panel's sums.
struct Piece {
  s64 first_k;
  s64 terms;
  const f32* weights;
};

/// Weights are cold in a real model. Each tile asks for its share of the next piece while it works on this one.
struct Prefetcher {
  u64 address;
  u64 stride;
};

template <int kRows>
__attribute__((noinline)) static void multiply_tile(const Piece& piece, const Row* rows, const f32* gathered,
                                                    RowSums* sums, Prefetcher ahead) {
  Vector<f32> sum[kRows * kVectors] = {};
  if (!kOnePiece && piece.first_k > 0) {
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) sum[i] = sums[i / kVectors][i % kVectors];
  }
  const f32* a[kRows];
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    a[row] = kGather ? gathered + row * kGatheredRow : rows[row].window.start + piece.first_k;
  }

  const f32* w = piece.weights;
#pragma GCC unroll 2
  for (s64 k = 0, terms = piece.terms; k < terms; ++k, w += kTileN) {
#pragma GCC unroll 8
    for (int i = 0; i < kPrefetches; ++i) {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead.address += ahead.stride), 0, 2);
    }
    Vector<f32> weights[kVectors];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) weights[v] = load<Vector<f32>>(w + v * kLanes);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const Vector<f32> activation = splat(a[row][k]);
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) sum[row * kVectors + v] = fma(activation, weights[v], sum[row * kVectors + v]);
    }
  }

#pragma GCC unroll 32
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = sum[i];
}

/// A panel's columns. A vector past the last column repeats the last.
struct Panel {
  Panel(const Arguments& args, s64 first_channel, s64 index) : width(min(kTileN, columns_of(args) - index * kTileN)) {
#pragma GCC unroll 1
    for (s64 v = 0; v < kVectors; ++v) {
      const s64 column = index * kTileN + min(v, (width - 1) / kLanes) * kLanes;
      columns[v] = Columns(args, first_channel + column, columns_of(args) - column);
    }
  }

  s64 width;
  Columns columns[kVectors];
};

__attribute__((noinline)) static void finish_tile(const Epilogue& __restrict epilogue, const Panel& __restrict panel,
                                                  const Row* __restrict rows, s64 count,
                                                  const RowSums* __restrict sums) {
  const s64 width = kColumnsFill<kTileN> ? kTileN : panel.width;
#pragma GCC unroll 1
  for (s64 row = 0; row < count; ++row) {
    const Place& place = rows[row].place;
    if (!place.exists) continue;
    epilogue.store(sums[row], width == kTileN, [&](int v) {
      return Target{{place.out, place.outer, place.pixel, v * kLanes < width}, panel.columns[v]};
    });
  }
}

/// What a work item keeps on the stack.
struct Block {
  s64 count;  // of rows
  Row rows[kBlockRows];
  alignas(64) f32 gathered[kGather ? kBlockRows * kGatheredRow : 1];
  RowSums sums[kOnePiece ? kTileM : kBlockN * kBlockRows];  // [panel][row], while they wait for the next piece
};

/// `panel` is null unless this is the last piece.
static void multiply_piece(const Epilogue& epilogue, const Piece& piece, const f32* next_weights, const Panel* panel,
                           Block& block, RowSums* panel_sums) {
  const s64 tiles = (block.count + kTileM - 1) / kTileM;
  Prefetcher ahead{reinterpret_cast<u64>(next_weights), kTileN * sizeof(f32) / (tiles * (kPrefetch ? kPrefetches : 1))};
  for (s64 row = 0; row < block.count; row += kTileM, ahead.address += piece.terms * kPrefetches * ahead.stride) {
    const s64 count = min(kTileM, block.count - row);
    const Row* const rows = block.rows + row;
    RowSums* const sums = kOnePiece ? block.sums : panel_sums + row;
    for (s64 i = 0; kPrefetch && panel != nullptr && i < count; ++i) {
      epilogue.prefetch<kTileN>(rows[i].place, panel->columns[0].first);
    }
    // The tuned number of rows has a short tile of its own. Any other remainder runs on padding.
    const auto multiply = count <= kTailRows ? multiply_tile<kTailRows> : multiply_tile<kTileM>;
    multiply(piece, rows, block.gathered + (kGather ? row * kGatheredRow : 0), sums, ahead);
    if (panel != nullptr) finish_tile(epilogue, *panel, rows, count, sums);
  }
}

/// Items are [product][block of panels][block of rows], so threads that take ranges of them divide the weights.
template <class Product>
inline void gemm(const Arguments& args, s64 begin, s64 end) {
  const s64 row_blocks = (Product(args, 0).rows() + kBlockRows - 1) / kBlockRows;
  const s64 panel_blocks = (panels_of(args) + kBlockN - 1) / kBlockN;
  const Epilogue epilogue(args);
  Block block;
  for (s64 item = begin; item < end; ++item) {
    const Product product(args, item / row_blocks / panel_blocks);
    const s64 first_panel = item / row_blocks % panel_blocks * kBlockN;
    const s64 panels = min(kBlockN, panels_of(args) - first_panel);
    const s64 first_row = item % row_blocks * kBlockRows;
    block.count = min(kBlockRows, product.rows() - first_row);
    // Rows that fill up the last tile repeat the last row.
    const s64 tail = (block.count - 1) % kTileM + 1;
    const s64 padded_rows = block.count - tail + (tail <= kTailRows ? kTailRows : kTileM);
    for (s64 i = 0; i < padded_rows; ++i) {
      const s64 row = first_row + min(i, block.count - 1);
      block.rows[i].window = product.window(row);
      block.rows[i].place = product.place(row);
    }

    // A phase of a transposed convolution may have no terms. It still has a piece, which finishes its sums.
    for (s64 k = 0; k == 0 || k < product.depth(); k += kPieceTerms) {
      const s64 terms = min(kPieceTerms, product.depth() - k);
      const bool is_last = k + terms == product.depth();
      if constexpr (kGather) gather(product, block.rows, padded_rows, k, k + terms, block.gathered);
      const auto weights = [&](s64 panel, s64 first_k) {
        return packed_panel(args, product.index, first_panel + panel) + first_k * kTileN;
      };
      for (s64 i = 0; i < panels; ++i) {
        const Piece piece{k, terms, weights(i, k)};
        const f32* const next = i + 1 < panels ? weights(i + 1, k)
                                : !is_last     ? weights(0, k + terms)
                                               : weights((item + 1) % row_blocks == 0 ? panels : 0, 0);
        RowSums* const sums = block.sums + (kOnePiece ? 0 : i * kBlockRows);
        if (is_last) {
          const Panel panel(args, product.first_channel(), first_panel + i);
          multiply_piece(epilogue, piece, next, &panel, block, sums);
        } else {
          multiply_piece(epilogue, piece, next, nullptr, block, sums);
        }
      }
    }
  }
}

}  // namespace qtune
