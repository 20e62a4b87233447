// What follows from a map's formula and its shape, for its reference and for the code of its kernels.
//
// A *row* is the points of the last loop, at one index of each other loop. A reduction needs a *pass* over the row,
// so what depends on it must wait for a later pass. A value's *stage* is how many passes must come before it.
#pragma once

#include <cstdint>
#include <vector>

#include "tasks/operators/map.h"

namespace qtune {

/// A sum of f32 has one order. A row is cut into segments of kSumSegment points, whose sums are added in turn to 0.
/// In a segment, point j is added in turn to the partial sum j % kPartialSums, which starts as 0. Then the upper half
/// of the partial sums is added to the lower half, and so on until one is left.
inline constexpr int kSumSegment = 1024;
inline constexpr int kPartialSums = 128;

class MapAnalysis {
 public:
  /// Throws std::invalid_argument unless the map is valid. Its formula must be canonical.
  explicit MapAnalysis(Map map);

  const std::vector<std::int64_t>& shape() const { return map_.shape; }
  const formula::Formula& formula() const { return map_.formula; }

  int last_loop() const { return static_cast<int>(shape().size()) - 1; }
  std::int64_t row_length() const { return shape().back(); }
  std::int64_t rows() const { return points_ / row_length(); }

  /// Nothing depends on a loop of one point.
  bool depends_on(formula::ValueId id, int loop) const { return (facts_[id].loops >> loop & 1) != 0; }
  bool varies_in_row(formula::ValueId id) const { return depends_on(id, last_loop()); }
  int stage_of(formula::ValueId id) const { return facts_[id].stage; }
  int last_stage() const { return last_stage_; }
  bool has_reductions() const { return last_stage_ > 0; }

  /// What one step of that loop's own index adds to the address.
  std::int64_t stride_of(const formula::Address& address, int loop) const;

  /// In elements, of x0, x1, ... and of y0, y1, ....
  const std::vector<std::int64_t>& tensor_lengths() const { return tensor_lengths_; }
  const std::vector<std::int64_t>& store_lengths() const { return store_lengths_; }

  /// The least and the greatest that an s32 can be.
  struct Bounds {
    std::int64_t least;
    std::int64_t greatest;
  };

 private:
  struct Facts {
    unsigned loops = 0;  // a bit for each that the value depends on
    int stage = 0;
    Bounds bounds{};
  };

  Facts facts_of(const formula::Value& value) const;
  Bounds bounds_of(const formula::Value& value) const;
  Bounds reach_of(const formula::Address& address, std::string_view tensor) const;
  std::int64_t checked_length_of(const formula::Store& store, std::string_view name) const;

  Map map_;
  std::int64_t points_ = 1;
  int last_stage_ = 0;
  std::vector<Facts> facts_;  // of each value
  std::vector<std::int64_t> tensor_lengths_;
  std::vector<std::int64_t> store_lengths_;
};

}  // namespace qtune
