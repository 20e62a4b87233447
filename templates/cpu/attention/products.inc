// Both of attention's products: words of key or v, broadcast, times lines.
#pragma once

#include "templates/cpu/attention/lines.inc"
#include "templates/cpu/gemm/dot.inc"

namespace qtune {

/// The operand that is broadcast. A row of it makes a line of the result, and a step along it meets a line.
struct Words {
  const void* first;
  s64 row_bytes;
  s64 step_bytes;
};

/// Of bytes, one operand is unsigned and the other signed, as VNNI wants them.
enum class Unsigned { words, lines };

template <Unsigned kUnsigned>
QTUNE_ALWAYS_INLINE void multiply_add(Real& sum, Bits word, Bits line) {
  sum = fma(cast<Real>(word), cast<Real>(line), sum);
}

template <Unsigned kUnsigned>
QTUNE_ALWAYS_INLINE void multiply_add(Bits& sum, Bits word, Bits line) {
  if constexpr (kUnsigned == Unsigned::words) {
    dot(sum, word, line);
  } else {
    dot(sum, line, word);
  }
}

/// results[row] = start(row) + the sum of words[row][step] x lines[step], for the rows from `first` up to `end`.
/// The sums of kRows rows stay in registers. The rows that are left over go in smaller tiles.
template <int kRows, Unsigned kUnsigned, class Start>
QTUNE_ALWAYS_INLINE void multiply(const Words& words, const Line* lines, s64 steps, s64 first, s64 end, Start start,
                                  Line* results) {
  using Sum = Choose<kQuantized, Bits, Real>;  // GCC spills sums that change their type within a loop
  const Line* const end_of_lines = lines + steps;
  if (steps < 1) __builtin_unreachable();
#pragma GCC unroll 1
  for (; first + kRows <= end; first += kRows) {
    Sum sums[kRows * kVectors];
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) sums[i] = cast<Sum>(start(first + i / kVectors, i % kVectors));
    const u8* at = static_cast<const u8*>(words.first) + first * words.row_bytes;
#pragma GCC unroll 1
    for (const Line* line = lines; line != end_of_lines; ++line, at += words.step_bytes) {
      Line factors;
      QTUNE_UNROLL
      for (int v = 0; v < kVectors; ++v) factors[v] = (*line)[v];
      QTUNE_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const Bits word = splat(load<u32>(at + row * words.row_bytes));
        QTUNE_UNROLL
        for (int v = 0; v < kVectors; ++v) multiply_add<kUnsigned>(sums[row * kVectors + v], word, factors[v]);
      }
    }
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) results[first + i / kVectors][i % kVectors] = cast<Bits>(sums[i]);
  }
  if constexpr (kRows > 1) {
    constexpr int kFewer = kRows > 8 ? 8 : kRows > 4 ? 4 : kRows > 2 ? 2 : 1;
    multiply<kFewer, kUnsigned>(words, lines, steps, first, end, start, results);
  }
}

}  // namespace qtune
