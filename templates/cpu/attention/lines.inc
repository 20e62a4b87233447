// The CPU attention's vocabulary. It takes a tile of kTileM queries at a time, and gives each a lane. A *line* is one
// 32-bit word for each query of the tile, and all that the kernel computes is an array of lines:
//
//                         kTileM queries
//                       +----------------+
//     queries    depth  |                |     q, transposed
//                       +----------------+
//     scores     keys   |                |     = key x queries; then weights in their place, and then steps
//                       +----------------+
//     sums       depth  |                |     = v, transposed, x weights or steps
//                       +----------------+
//
// So the softmax runs down the lines, and never across a vector. Both products broadcast words of key or v, so f32
// keys and values are read where they lie. Only queries, outputs, and masks that have rows, are transposed.
//
// A word of an 8-bit product holds kGroup neighbours along its reduction: 4 bytes with VNNI, or 2 16-bit values.
#pragma once

#include "templates/cpu/reals.inc"
#include "templates/cpu/repeat.inc"
#include "templates/softmax.inc"

namespace qtune {

using math::Bits;
using math::cast;
using math::Real;
using math::Whole;

constexpr int kTileM = kVectors * kLanes;

using Line = Bits[kVectors];
using Square = Bits[kLanes];

constexpr int ceil_div(int size, int tile) { return (size + tile - 1) / tile; }

/// The lanes of two vectors in turn, from lane kFirst of each.
template <int kFirst, int... kLane>
QTUNE_ALWAYS_INLINE Bits interleave(Bits a, Bits b) {
  if constexpr (sizeof...(kLane) == kLanes) {
    return __builtin_shufflevector(a, b, kFirst + kLane / 2 + kLane % 2 * kLanes...);
  } else {
    return interleave<kFirst, kLane..., sizeof...(kLane)>(a, b);
  }
}

/// Each perfect shuffle turns the bits of an element's (row, column) by one place.
QTUNE_ALWAYS_INLINE void transpose(Square& square) {
  QTUNE_UNROLL
  for (int turn = 0; turn < __builtin_ctz(kLanes); ++turn) {
    Square shuffled;
    QTUNE_UNROLL
    for (int i = 0; i < kLanes / 2; ++i) {
      shuffled[2 * i] = interleave<0>(square[i], square[i + kLanes / 2]);
      shuffled[2 * i + 1] = interleave<kLanes / 2>(square[i], square[i + kLanes / 2]);
    }
    QTUNE_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = shuffled[i];
  }
}

/// Covers a row of kBytes with vectors. `visit` gets the index of each one's first word, and its bytes as a constant.
template <int kBytes, class Visit>
QTUNE_ALWAYS_INLINE void for_each_vector(Visit visit) {
  constexpr int kWhole = kBytes / sizeof(Bits);
  if constexpr (kWhole > 0) {
#pragma GCC unroll 1
    for (int i = 0; i < kWhole; ++i) visit(i * kLanes, Index<sizeof(Bits)>{});
  }
  if constexpr (kBytes % sizeof(Bits) != 0) visit(kWhole * kLanes, Index<kBytes % sizeof(Bits)>{});
}

/// The first kBytes of a vector, and zeros. AVX-512 masks the rest, where a copy would go through the stack.
template <int kBytes>
QTUNE_ALWAYS_INLINE Bits load_first(const void* from) {
  Bits vector{};
#if defined(__AVX512BW__)
  if constexpr (kLanes == 16 && kBytes < sizeof(Bits)) {
    asm("vmovdqu8 %1, %0%{%2%}%{z%}"
        : "=v"(vector)
        : "m"(*static_cast<const u8(*)[kBytes]>(from)), "Yk"((u64{1} << kBytes) - 1));
    return vector;
  }
#endif
  __builtin_memcpy(&vector, from, kBytes);
  return vector;
}

/// Some queries of one head. Lanes past the last query repeat it, and are not stored.
struct QueryTile {
  Head head;
  s64 first;
  s64 count;  // from 1 to kTileM

  template <class T>
  QTUNE_ALWAYS_INLINE T* row(T* tensor, const Strides& strides, int index) const {
    return head.row(tensor, strides, first + min(index, count - 1));
  }
};

}  // namespace qtune
