// How a thread walks a map's rows. templates/map/terms.inc has the terms. The lanes of a vector lie in one of two ways:
//
//   along a row                       across rows (kAcross)
//   row 0  [0 1 2 3][4 5 6 7][8 . . .]     row 0  [0] [0] [0]       a vector is one point of kLanes rows,
//   row 1  [0 1 2 3][4 5 6 7][8 . . .]     row 1  [1] [1] [1]       which suits rows that are short, or
//                                          row 2  [2] [2] [2]       whose points lie far apart
//
// All extents are constants, so what is left at the end of a loop is a Group of its own type, and nothing is masked
// at run time. A lane that is not filled computes what the last filled one does.
#pragma once

#include "templates/cpu/map/access.inc"

#define QTUNE_PASS(group) [&](auto group) __attribute__((always_inline))

namespace qtune {

constexpr s64 kSlots = (s64{kRowLength} + kSpacing - 1) / kSpacing;
constexpr s64 kSegments = (s64{kRowLength} + kSumSegment - 1) / kSumSegment;

template <int kVectors, int kFilledLanes>
struct Group {
  static constexpr int kCount = kVectors;
  static constexpr int kFilled = kFilledLanes;

  QTUNE_ALWAYS_INLINE explicit Group(u64 first_slot) : slot(first_slot), first(first_slot * kSpacing) {}

  u64 slot;
  Offset first;
};

/// Some segments of one row, or of kFilled rows if the lanes lie across them.
template <int kFilled>
struct Row {
  QTUNE_ALWAYS_INLINE Group<1, kFilled> head() const { return Group<1, kFilled>(0); }

  template <class Body, class... Totals>
  QTUNE_ALWAYS_INLINE void for_each_group(Body body, Totals&... totals) const {
    constexpr s64 kWholeSlots = kRowLength / kSpacing;
    constexpr s64 kGroups = kWholeSlots / kUnroll;
    constexpr s64 kSegmentGroups = kSumSegment / kSpacing / kUnroll;
#pragma GCC unroll 1
    for (s64 segment = first_segment; segment < end_segment; ++segment) {
      const s64 end = min((segment + 1) * kSegmentGroups, kGroups);
#pragma GCC unroll 1
      for (s64 group = segment * kSegmentGroups; group < end; ++group) body(Group<kUnroll, kFilled>(group * kUnroll));
      if (segment == kSegments - 1) {
        if constexpr (kWholeSlots % kUnroll != 0) body(Group<kWholeSlots % kUnroll, kFilled>(kGroups * kUnroll));
        if constexpr (kWholeSlots < kSlots) body(Group<1, kRowLength % kSpacing>(kWholeSlots));
      }
      (totals.end_segment(), ...);
    }
  }

  u32 number;
  s64 first_segment;
  s64 end_segment;
  bool leads = first_segment == 0;
};

constexpr int power_of_two_from(s64 least, int most) {
  return most / 2 >= least ? power_of_two_from(least, most / 2) : most;
}

template <Reduction kReduction, class Number>
class Total {
 public:
  QTUNE_ALWAYS_INLINE Total() { clear(); }

  template <class Group>
  QTUNE_ALWAYS_INLINE void add(Group group, int e, Number value) {
    if constexpr (!kAcross && Group::kFilled < kLanes) {
      value = lane_numbers<kLanes>(kEachLane) < Group::kFilled ? value : neutral<kReduction, Number>();
    }
    Number& partial = partials_[((kOrdered ? group.slot : 0) + e) % kPartials];
    partial = combine<kReduction>(partial, value);
  }

  QTUNE_ALWAYS_INLINE void end_segment() {
    if constexpr (kOrdered && kSegments > 1) {
      total_ += folded();
      clear();
    }
  }

  QTUNE_ALWAYS_INLINE Number result() { return kOrdered && kSegments > 1 ? total_ : folded(); }

 private:
  static constexpr bool kOrdered = kIsOrdered<kReduction, Number>;

  /// Partial sums that a short row does not reach would stay 0, so they are left out. Where order does not matter, a
  /// few vectors serve to hide the latency of an instruction.
  static constexpr int kPartials =
      kOrdered ? power_of_two_from(kSlots, kPartialSums / kSpacing) : power_of_two_from(kUnroll, kLanes / 2);

  QTUNE_ALWAYS_INLINE void clear() {
    QTUNE_UNROLL
    for (int i = 0; i < kPartials; ++i) {
      partials_[i] = neutral<kReduction, Number>();
      if (kPartials > 16) asm("");  // or the compiler makes the loop a call of memset
    }
  }

  template <int kHalf = kPartials / 2>
  QTUNE_ALWAYS_INLINE Number folded() {
    if constexpr (kHalf == 0) {
      return of_lanes<kSpacing / 2>(partials_[0], kEachLane);
    } else {
      QTUNE_UNROLL
      for (int i = 0; i < kHalf; ++i) partials_[i] = combine<kReduction>(partials_[i], partials_[i + kHalf]);
      return folded<kHalf / 2>();
    }
  }

  /// Each lane ends with the result.
  template <int kHalf, int... kLane>
  QTUNE_ALWAYS_INLINE static Number of_lanes(Number lanes, LaneList<kLane...> each) {
    if constexpr (kHalf == 0) {
      return lanes;
    } else {
      const Number others = __builtin_shufflevector(lanes, lanes, (kLane ^ kHalf)...);
      return of_lanes<kHalf / 2>(combine<kReduction>(lanes, others), each);
    }
  }

  Number partials_[kPartials];
  Number total_{};  // of the segments so far
};

}  // namespace qtune
