// What a map's generated code is written in, on every target. For y0.f32[8*i0+i1]<-sub(v0;sum(v0)) that code is, in
// short:
//
//   void compute_row(const Arguments& args, const Row& row) {
//     const Offset i0 = row.number;
//     Total<Reduction::sum, Real> total1;
//     Values<Real, kSlots> kept0;
//     row.for_each_group([&](auto group) {                                  a pass
//       const auto loaded0 = load_group(group, Walk<1, 1, 8>{}, args.x0 + 8 * i0 + group.first);
//       for (int e = 0; e < group.kCount; ++e) total1.add(group, e, kept0[group.slot + e] = loaded0[e]);
//     }, total1);
//     const Real v1 = total1.result();                                      a value of the row
//     row.for_each_group([&](auto group) { ... store_group(...); });        the next pass
//   }
//
// A *group* is kCount Reals at neighbouring points of the row, from the point `first` on. A thread has kSlots Reals of
// a row in all, and `slot` is the position of the group's first among those. Each target supplies:
//
//   Row                       head() is a group of the row's first point. `leads`: this thread stores the row's values.
//   QTUNE_PASS                opens the lambda of a pass
//   Total                     a reduction
//   load_group, store_group   move a group's elements, which lie along a Walk
//   offsets, gather           give the addresses along a Walk as a Whole, and load from any addresses
//   first_lane, raise_if      give a Whole as an Offset, and set the fault
#pragma once

namespace qtune {

template <class Number, int kCount>
struct Values {
  QTUNE_ALWAYS_INLINE Number& operator[](s64 i) { return values[i]; }
  QTUNE_ALWAYS_INLINE const Number& operator[](s64 i) const { return values[i]; }

  Number values[kCount];
};

/// In elements: from one lane of a vector to the next, and from one point of a row to the next. The offset of each
/// row's first point is a multiple of kRowMultiple.
template <s32 kLaneStride, s32 kPointStride, int kRowMultiple>
struct Walk {
  static constexpr s32 kLane = kLaneStride;
  static constexpr s32 kPoint = kPointStride;
  static constexpr int kMultiple = kRowMultiple;
};

/// What a formula sees of an element.
template <class Element>
using NumberOf = Choose<kSame<Element, f32> || kSame<Element, f16>, math::Real, math::Whole>;

QTUNE_ALWAYS_INLINE s32 saturated(s64 wide) {
  return wide > 0x7fffffff ? 0x7fffffff : wide < -0x7fffffff ? -0x7fffffff - 1 : static_cast<s32>(wide);
}

enum class Reduction { sum, least, greatest };

/// What leaves any number as it is.
template <Reduction kReduction, class Number>
QTUNE_ALWAYS_INLINE Number neutral() {
  if constexpr (kReduction == Reduction::sum) {
    return Number{};
  } else if constexpr (kSame<Number, math::Real>) {
    return kReduction == Reduction::least ? math::infinity() : -math::infinity();
  } else {
    return math::splat(kReduction == Reduction::least ? 0x7fffffff : -0x7fffffff - 1);
  }
}

template <Reduction kReduction, class Number>
QTUNE_ALWAYS_INLINE Number combine(Number a, Number b) {
  if constexpr (kReduction == Reduction::sum) {
    return math::add(a, b);
  } else if constexpr (kReduction == Reduction::least) {
    return math::min(a, b);
  } else {
    return math::max(a, b);
  }
}

/// Only a sum of reals depends on its order, which tasks/operators/map/analysis.h defines.
template <Reduction kReduction, class Number>
constexpr bool kIsOrdered = kReduction == Reduction::sum && kSame<Number, math::Real>;

}  // namespace qtune
