// How near one model's output is to another's, over many samples.
#pragma once

#include <optional>

#include "quantize/floats.h"

namespace qtune::quantize {

class Fidelity {
 public:
  /// Arrays of any type of number. One of another shape than expected, or that is not finite, is infinitely wrong.
  void add(const Array& expected, const Array& actual);

  /// Relative L2.
  double error() const;
  double snr_db() const;
  double cosine() const;

  /// Of the expected values: their root mean square, and their deviation over that.
  double magnitude() const { return std::sqrt(expected_ / count_); }
  double spread() const;

  /// Of a classifier: the error of the margin between a row's two best classes, over what it would be if all scores
  /// had alike and independent errors. It is 1 for other outputs.
  double emphasis() const;

  /// None if the output has no classes.
  std::optional<double> top1_agreement() const;

 private:
  double count_ = 0;
  double sum_ = 0;
  double expected_ = 0;  // these four are sums of products
  double actual_ = 0;
  double both_ = 0;
  double difference_ = 0;
  double margins_ = 0;  // their squared errors
  std::int64_t rows_ = 0;
  std::int64_t agreeing_ = 0;
};

/// The position of each row's largest value. Rows lie along the last axis, or the second of an image's four. None if
/// they have one value each.
std::vector<std::int64_t> classes_of(const Array& scores);

/// The positions in the whole array of each row's best and second best score. None but for a classifier's scores:
/// float32 with two axes.
std::vector<std::pair<std::size_t, std::size_t>> rivals_of(const Array& scores);

/// The positions of the outputs to judge by: those of floats, or failing that of other numbers. Throws
/// std::invalid_argument if there is none.
std::vector<std::size_t> numeric_outputs(const std::vector<Array>& outputs);

}  // namespace qtune::quantize
