// A tensor's values over all samples, in fixed memory, and the ranges that they suggest.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace qtune::quantize {

/// Rounds half to even, below 2^22. Unlike nearbyint it needs no call on a plain x86-64.
inline float round_to_even(float value) { return value + 0x1.8p23F - 0x1.8p23F; }

/// The 256 values that a tensor can take.
struct ValueGrid {
  float scale = 1;
  int zero = 0;
  bool is_signed = true;

  float lowest() const { return static_cast<float>((is_signed ? -128 : 0) - zero) * scale; }
  float highest() const { return static_cast<float>((is_signed ? 127 : 255) - zero) * scale; }
  float clipped(float value) const { return std::clamp(value, lowest(), highest()); }
  float nearest(float value) const { return round_to_even(clipped(value) / scale) * scale; }
};

/// The least scale that is written. Products of two, and their quotients by a third, stay normal floats.
inline constexpr float kLeastScale = 0x1p-40F;

/// A threshold is the largest magnitude that is not clipped.
class Histogram {
 public:
  /// Finite values. The result does not depend on their order: a bin's width is a power of two, and doubles by merging.
  void add(std::span<const float> values);

  bool is_empty() const { return zeros_ == 0 && largest() == 0; }
  float largest() const { return std::max(-least_, most_); }
  float by_percentile(double percent) const;
  float by_entropy() const;
  float by_squared_error(bool asymmetric) const;

  /// s8 about zero, or u8 over the values' own range. Its scale is finite and above zero, whatever they were.
  ValueGrid grid(float threshold, bool asymmetric) const;

  /// After few values, the next may well lie beyond them all. This widens the grid's ends as far as that is worth in
  /// rounding; from some tens of thousands of values on, not at all.
  ValueGrid with_room_for_unseen(const ValueGrid& grid) const;

  /// Summed over the values.
  double squared_error(const ValueGrid& grid) const;

 private:
  static constexpr std::size_t kBins = 4096;

  std::vector<double> magnitudes() const;  // up to the last bin in use

  std::array<std::array<std::int64_t, kBins>, 2> counts_{};  // by sign; zeros, which have no error, are apart
  std::int64_t zeros_ = 0;
  float width_ = 0x1p-100F;
  float least_ = 0;
  float most_ = 0;
  int times_least_ = 0;  // the calls of add() that reached each
  int times_most_ = 0;
};

}  // namespace qtune::quantize
