// Moves a group of a map's points between tensors and registers. templates/map/terms.inc has the terms, and row.cuh the
// Group. Neighbouring elements move in *pieces* of up to 16 bytes, where their addresses are known to be aligned.
#pragma once

#include "templates/cuda/reals.cuh"
#include "templates/map/terms.inc"

namespace qtune {

using math::Real;
using math::Whole;
using Offset = s32;

__device__ inline Offset first_lane(Whole value) { return value; }

template <class Group, class Along>
__device__ inline Whole offsets(Group, Along, Offset first, int e) {
  return first + e * Along::kPoint;
}

template <class Element>
__device__ inline NumberOf<Element> number_of(Element element) {
  if constexpr (kSame<Element, s64>) {
    return saturated(element);
  } else if constexpr (kSame<Element, f16>) {
    return math::from_half(element);
  } else {
    return element;
  }
}

template <class Element, class Number>
__device__ inline Element element_of(Number number) {
  if constexpr (sizeof(Element) == 1 && kSame<Number, Real>) {
    const Real clamped = fminf(fmaxf(number, kLowest<Element>), kHighest<Element>);  // NaN gives the lowest
    return static_cast<Element>(__float_as_int(clamped + math::kRounder));
  } else if constexpr (kSame<Element, f16>) {
    return to_half(number);
  } else {
    return static_cast<Element>(number);
  }
}

/// Through the read-only cache, which also lets ptxas move the load above any store.
template <class Element>
__device__ inline NumberOf<Element> gather(const Element* tensor, Offset offset) {
  using Loaded = Choose<kSame<Element, f16>, u16, Element>;
  return number_of(static_cast<Element>(__ldg(reinterpret_cast<const Loaded*>(tensor) + offset)));
}

/// The elements in a piece, which has 4, 8 or 16 bytes; or 1.
template <class Group, class Along, class Element>
__device__ constexpr int piece_length() {
  int length = 16 / sizeof(Element);
  while (length > Group::kCount || length > Along::kMultiple) length /= 2;
  return Group::kAligned && Along::kPoint == 1 && length * sizeof(Element) >= 4 ? length : 1;
}

template <class Group, class Along, class Element>
__device__ inline auto load_group(Group, Along, const Element* first) {
  constexpr int kPiece = piece_length<Group, Along, Element>();
  Values<NumberOf<Element>, Group::kCount> values;
#pragma unroll
  for (int e = 0; e < Group::kCount; e += kPiece) {
    if constexpr (kPiece == 1) {
      values[e] = gather(first, e * Along::kPoint);
    } else {
      Element piece[kPiece];
      u32 words[sizeof piece / 4];
      load_global<sizeof piece>(words, reinterpret_cast<const u8*>(first + e));
      memcpy(piece, words, sizeof piece);
#pragma unroll
      for (int i = 0; i < kPiece; ++i) values[e + i] = number_of(piece[i]);
    }
  }
  return values;
}

template <class Group, class Along, class Element, class Number, int kCount>
__device__ inline void store_group(Group, Along, Element* first, const Values<Number, kCount>& values) {
  constexpr int kPiece = piece_length<Group, Along, Element>();
#pragma unroll
  for (int e = 0; e < kCount; e += kPiece) {
    Values<Element, kPiece> piece;
#pragma unroll
    for (int i = 0; i < kPiece; ++i) piece[i] = element_of<Element>(values[e + i]);
    if constexpr (kPiece == 1) {
      first[e * Along::kPoint] = piece[0];
    } else {
      store_global(first + e, piece);
    }
  }
}

template <class Group>
__device__ inline void raise_if(Group, Whole condition, s32* flag) {
  if (condition != 0) *flag = 1;
}

}  // namespace qtune
