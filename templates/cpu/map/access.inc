// Moves a group of a map's points between tensors and vectors. templates/map/terms.inc has the terms, and row.inc the
// Group. No lane touches memory that is not its own: one that is not filled repeats the last that is.
#pragma once

#include "templates/cpu/reals.inc"
#include "templates/cpu/repeat.inc"
#include "templates/map/terms.inc"

namespace qtune {

using math::Real;
using math::Whole;
using Offset = s64;

template <int... kLane>
struct LaneList {};
template <int kCount, int... kLane>
struct LanesUpTo : LanesUpTo<kCount - 1, kCount - 1, kLane...> {};
template <int... kLane>
struct LanesUpTo<0, kLane...> : LaneList<kLane...> {};
constexpr LanesUpTo<kLanes> kEachLane;

/// 0, 1, 2 and so on, up to kFilled - 1.
template <int kFilled, int... kLane>
QTUNE_ALWAYS_INLINE Whole lane_numbers(LaneList<kLane...>) {
  return Whole{(kLane < kFilled ? kLane : kFilled - 1)...};
}

QTUNE_ALWAYS_INLINE Offset first_lane(Whole lanes) { return lanes[0]; }

QTUNE_ALWAYS_INLINE bool is_zero(Whole lanes) {
  bool zero;
#if defined(__AVX512F__)
  u16 set;
  asm("vptestmd %2, %2, %1\n\tkortestw %1, %1" : "=@ccz"(zero), "=Yk"(set) : "v"(lanes));
#elif defined(__AVX2__)
  asm("vptest %1, %1" : "=@ccz"(zero) : "x"(lanes));
#else
  zero = (lanes[0] | lanes[1] | lanes[2] | lanes[3]) == 0;
#endif
  return zero;
}

template <class Group, class Along>
QTUNE_ALWAYS_INLINE Whole offsets(Group, Along, Offset first, int e) {
  const s32 of_lane_0 = static_cast<s32>(first + Offset{e} * kSpacing * Along::kPoint);
  return of_lane_0 + Along::kLane * lane_numbers<Group::kFilled>(kEachLane);
}

template <class Element>
QTUNE_ALWAYS_INLINE auto number_of(Element element) {
  if constexpr (kSame<Element, s64>) {
    return saturated(element);
  } else {
    return +element;
  }
}

template <class Element, int... kLane>
QTUNE_ALWAYS_INLINE NumberOf<Element> load_each(const Element* from, Whole where, LaneList<kLane...>) {
  if constexpr (kSame<Element, f16>) {
    return math::from_half(Vector<u16>{static_cast<u16>(from[where[kLane]])...});
  } else {
    return NumberOf<Element>{number_of(from[where[kLane]])...};
  }
}

template <class Element>
QTUNE_ALWAYS_INLINE NumberOf<Element> load_one(const Element* from) {
  if constexpr (kSame<Element, f16>) {
    return math::from_half(splat(static_cast<u16>(*from)));
  } else {
    return math::splat(number_of(*from));
  }
}

template <class Element>
QTUNE_ALWAYS_INLINE NumberOf<Element> load_neighbours(const Element* from) {
  if constexpr (kSame<Element, s64>) {
    return load_each(from, lane_numbers<kLanes>(kEachLane), kEachLane);
  } else if constexpr (kSame<Element, f16>) {
    return math::from_half(load<Vector<u16>>(from));
  } else if constexpr (sizeof(Element) == 1) {
    return widen(load<Vector<Element>>(from));
  } else {
    return load<Vector<Element>>(from);
  }
}

/// A concatenation or a padding clamps its index, so most vectors are either neighbours or one element.
template <class Element>
QTUNE_ALWAYS_INLINE NumberOf<Element> gather(const Element* tensor, Whole where) {
  const Whole distances = where - where[0];
  if (is_zero(distances ^ lane_numbers<kLanes>(kEachLane))) return load_neighbours(tensor + where[0]);
  if (is_zero(distances)) return load_one(tensor + where[0]);
  return load_each(tensor, where, kEachLane);
}

/// Sees the vectors as a matrix of kColumns, row after row, and gives vector kIndex of its transpose.
template <int kColumns, int kIndex, class Number, int kCount, int... kLane>
QTUNE_ALWAYS_INLINE Number of_transpose(const Values<Number, kCount>& matrix, LaneList<kLane...>) {
  constexpr int kRows = kCount * kLanes / kColumns;
  constexpr int kFrom[]{((kIndex * kLanes + kLane) % kRows * kColumns + (kIndex * kLanes + kLane) / kRows)...};
  Number picked = __builtin_shufflevector(matrix[0], matrix[1], (kFrom[kLane] % (2 * kLanes))...);
  if constexpr (kCount > 2) {
    const Number& third = matrix[2];
    picked = __builtin_shufflevector(picked, third, (kFrom[kLane] / kLanes == 2 ? kFrom[kLane] - kLanes : kLane)...);
  }
  if constexpr (kCount > 3) {
    const Number& fourth = matrix[3];
    picked =
        __builtin_shufflevector(picked, fourth, (kFrom[kLane] / kLanes == 3 ? kFrom[kLane] - 2 * kLanes : kLane)...);
  }
  return picked;
}

template <int kColumns, class Number, int kCount>
QTUNE_ALWAYS_INLINE Values<Number, kCount> transposed(const Values<Number, kCount>& matrix) {
  Values<Number, kCount> result;
  repeat<kCount>([&](auto index) __attribute__((always_inline)) {
    result[index] = of_transpose<kColumns, decltype(index){}>(matrix, kEachLane);
  });
  return result;
}

/// Whether a group's lanes are whole short rows that lie end to end, as the pixels of an RGB image do.
template <class Group, class Along>
constexpr bool kIsInterleaved = kAcross && Group::kFilled == kLanes && Group::kCount >= 2 && Group::kCount <= 4 &&
                                Along::kLane == Group::kCount && Along::kPoint == 1;

template <class Group, class Along, class Element>
QTUNE_ALWAYS_INLINE auto load_group(Group, Along, const Element* first) {
  Values<NumberOf<Element>, Group::kCount> values;
  QTUNE_UNROLL
  for (int e = 0; e < Group::kCount; ++e) {
    const Element* const from = first + Offset{e} * kSpacing * Along::kPoint;
    if constexpr (kIsInterleaved<Group, Along>) {
      values[e] = load_neighbours(first + e * kLanes);
    } else if constexpr (Along::kLane == 0) {
      values[e] = load_one(from);
    } else if constexpr (Along::kLane == 1 && Group::kFilled == kLanes) {
      values[e] = load_neighbours(from);
    } else {
      values[e] = load_each(from, Along::kLane * lane_numbers<Group::kFilled>(kEachLane), kEachLane);
    }
  }
  if constexpr (kIsInterleaved<Group, Along>) values = transposed<Group::kCount>(values);
  return values;
}

/// GCC would narrow lane by lane.
QTUNE_ALWAYS_INLINE Vector<u8> low_bytes(Whole lanes) {
#if defined(__AVX512F__)
  Vector<u8> bytes;
  asm("vpmovdb %1, %0" : "=v"(bytes) : "v"(lanes));
  return bytes;
#elif defined(__AVX2__)
  // Each half gathers its four bytes in its first word.
  asm("vpshufb %2, %1, %0" : "=v"(lanes) : "v"(lanes), "v"(splat(0x0c080400)));
  asm("vpermd %1, %2, %0" : "=v"(lanes) : "v"(lanes), "v"(Whole{0, 4}));
  return load<Vector<u8>>(&lanes);
#else
  return __builtin_convertvector(lanes, Vector<u8>);
#endif
}

/// A vector of the elements, or of what converts to them.
template <class Element, class Number>
QTUNE_ALWAYS_INLINE auto narrowed(Number lanes) {
  if constexpr (sizeof(Element) == 1 && kSame<Number, Real>) {
    const Real above = math::at_least(splat(kLowest<Element>), lanes);  // in this order, NaN gives the lowest
    return low_bytes(math::cast<Whole>(math::at_most(above, splat(kHighest<Element>)) + math::kRounder));
  } else if constexpr (sizeof(Element) == 1) {
    return low_bytes(lanes);
  } else if constexpr (kSame<Element, f16>) {
    return to_half(lanes);
  } else {
    return lanes;
  }
}

template <s32 kStride, int kFilled, class Element, class Number>
QTUNE_ALWAYS_INLINE void store_lanes(Element* to, Number lanes) {
  const auto elements = narrowed<Element>(lanes);
  if constexpr (kStride == 1 && !kSame<Element, s64>) {
    __builtin_memcpy(to, &elements, kFilled * sizeof(Element));
  } else {
    QTUNE_UNROLL
    for (int lane = 0; lane < (kStride == 0 ? 1 : kFilled); ++lane) {
      to[Offset{lane} * kStride] = static_cast<Element>(elements[lane]);
    }
  }
}

template <class Group, class Along, class Element, class Number, int kCount>
QTUNE_ALWAYS_INLINE void store_group(Group, Along, Element* first, Values<Number, kCount> values) {
  if constexpr (kIsInterleaved<Group, Along>) values = transposed<kLanes>(values);
  QTUNE_UNROLL
  for (int e = 0; e < kCount; ++e) {
    if constexpr (kIsInterleaved<Group, Along>) {
      store_lanes<1, kLanes>(first + e * kLanes, values[e]);
    } else {
      store_lanes<Along::kLane, Group::kFilled>(first + Offset{e} * kSpacing * Along::kPoint, values[e]);
    }
  }
}

template <class Group>
QTUNE_ALWAYS_INLINE void raise_if(Group, Whole condition, s32* flag) {
  if (!is_zero(condition)) __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
}

}  // namespace qtune
