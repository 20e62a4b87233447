// How near one model's output is to another's, over many samples. parts.h says why it is kept in parts.
#pragma once

#include <array>
#include <optional>

#include "quantize/floats.h"
#include "quantize/guard/sums.h"

namespace qtune::quantize {

/// Some of an output's values.
struct Part {
  bool is_far_above = false;          // those that stand far above the rest of their sample, or else the rest
  std::size_t axis = 0;               // of the channels
  std::vector<std::size_t> channels;  // none: all

  bool is_main() const { return !is_far_above && channels.empty(); }

  /// As in "channels 4, 5, 6 of axis 1". Empty for the main part.
  std::string description() const;
};

class Fidelity {
 public:
  /// Arrays of any type of number. An infinity that is expected must be met, and counts for nothing. Any other, a NaN
  /// or another shape is infinitely wrong.
  void add(const Array& expected, const Array& actual);

  /// The main part first. They overlap, and follow from the expected values alone.
  std::vector<Part> parts() const;

  /// The part may be one of another Fidelity, which has seen all of this one's samples.
  PairSums sums_of(const Part& part) const;

  /// The one with the largest relative error.
  Part worst_part() const;

  /// The root mean square of the error in the margin between each row's two best classes.
  double margin_error() const;

  /// That, over what it would be if all scores had alike and independent errors.
  double emphasis() const;

  std::int64_t rows() const { return rows_; }

  /// None if the output has no classes.
  std::optional<double> top1_agreement() const;

 private:
  struct Tier {
    PairSums all;
    std::vector<std::vector<PairSums>> axes;  // by channel; empty for an axis whose extent varies, and for the batch
  };

  void follow_shape(const Extents& shape);
  void add_values(const Array& expected, const Array& actual);
  void add_rows(const Array& expected, const Array& actual);

  std::array<Tier, 2> tiers_;  // by Part::is_far_above
  bool has_samples_ = false;
  bool is_infinitely_wrong_ = false;
  double margins_ = 0;  // their squared errors
  std::int64_t rows_ = 0;
  std::int64_t agreeing_ = 0;
};

/// The positions of the outputs to judge by: those of floats, or failing that of other numbers. Throws
/// std::invalid_argument if there is none.
std::vector<std::size_t> numeric_outputs(const std::vector<Array>& outputs);

}  // namespace qtune::quantize
