// Copies a piece of K of some rows to where it lies together, with zeros for padding: im2col, one block at a time.
#pragma once

#include "templates/cpu/vector.inc"
#include "templates/floats/operands.inc"

namespace qtune {

/// A row of a work item.
struct Row {
  Window window;
  Place place;
};

/// Touches nothing past `count`: the last vector overlaps the one before it.
template <int kWidth = kLanes>
QTUNE_ALWAYS_INLINE void copy_floats(f32* __restrict to, const f32* __restrict from, s64 count) {
  if constexpr (kWidth > 1) {
    if (count < kWidth) return copy_floats<kWidth / 2>(to, from, count);
  }
  using Part = typename VectorOf<f32, kWidth>::Type;
  const auto copy = [=](s64 at) {
    const Part part = load<Part>(from + at);
    __builtin_memcpy(to + at, &part, sizeof part);
  };
#pragma GCC unroll 4
  for (s64 at = 0; kWidth == kLanes ? at < count - kWidth : at == 0; at += kWidth) {
    copy(at);
    asm("");  // or the compiler calls memcpy
  }
  copy(count - kWidth);
}

/// Up to a vector of zeros more: a later run overwrites them, and each gathered row ends in room for them.
QTUNE_ALWAYS_INLINE void clear_floats(f32* to, s64 count) {
  const Vector<f32> zeros{};
#pragma GCC unroll 1
  for (s64 at = 0; at < count; at += kLanes) {
    __builtin_memcpy(to + at, &zeros, sizeof zeros);
    asm("");  // or memset
  }
}

/// A run whose ends are both padding may still meet the image between them, so this looks at each term.
template <class Product>
__attribute__((noinline)) static void gather_terms(const Product& product, const Window& window, s64 first_k, s64 count,
                                                   f32* to) {
#pragma GCC unroll 1
  for (s64 i = 0; i < count; ++i) {
    const Term term = product.term(first_k + i);
    to[i] = Product::is_input(window, term) ? window.start[term.offset] : 0;
  }
}

/// `length` terms from `k` on, which are all of one run.
template <class Product>
QTUNE_ALWAYS_INLINE void gather_run(const Product& product, const Row* rows, s64 count, s64 k, s64 length, f32* to) {
  const Term first = product.term(k);
  const Term last = product.term(k + length - 1);
#pragma GCC unroll 1
  for (s64 row = 0; row < count; ++row, to += kGatheredRow) {
    const Window& window = rows[row].window;
    if (Product::is_input(window, first) && Product::is_input(window, last)) {
      copy_floats(to, window.start + first.offset, length);
    } else if (first.x == last.x) {
      clear_floats(to, length);
    } else {
      gather_terms(product, window, k, length, to);
    }
  }
}

template <class Product>
__attribute__((noinline)) static void gather(const Product& product, const Row* rows, s64 count, s64 first_k, s64 end_k,
                                             f32* to) {
  constexpr s64 kRun = Product::kRun;
#pragma GCC unroll 1
  for (s64 k = first_k, length = 0; k < end_k; k += length) {
    length = end_k - k;
    if constexpr (kRun > 0) length = min(length, kRun - k % kRun);
    // A whole run has a constant length, which is worth much where it is short.
    if (kRun > 0 && length == kRun) {
      gather_run(product, rows, count, k, kRun, to + (k - first_k));
    } else {
      gather_run(product, rows, count, k, length, to + (k - first_k));
    }
  }
}

}  // namespace qtune
