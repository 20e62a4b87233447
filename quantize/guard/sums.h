#pragma once

#include <algorithm>
#include <cmath>

namespace qtune::quantize {

/// Over pairs of an expected and an actual value.
struct PairSums {
  double count = 0;
  double zeros = 0;      // among the expected values
  double negatives = 0;  // too
  double sum = 0;        // of them
  double expected = 0;   // these four are sums of products
  double actual = 0;
  double both = 0;
  double difference = 0;

  void add(double x, double y) {
    *this += {1, x == 0 ? 1.0 : 0.0, x < 0 ? 1.0 : 0.0, x, x * x, y * y, x * y, (x - y) * (x - y)};
  }

  PairSums& operator+=(const PairSums& other) {
    count += other.count;
    zeros += other.zeros;
    negatives += other.negatives;
    sum += other.sum;
    expected += other.expected;
    actual += other.actual;
    both += other.both;
    difference += other.difference;
    return *this;
  }

  /// Relative L2.
  double error() const { return difference == 0 ? 0 : std::sqrt(difference / expected); }
  double snr_db() const { return -20 * std::log10(error()); }

  double cosine() const {
    if (difference == 0) return 1;
    return both == 0 ? 0 : both / std::sqrt(expected * actual);
  }

  /// Of the expected values: their root mean square, and their standard deviation over that.
  double magnitude() const { return count == 0 ? 0 : std::sqrt(expected / count); }
  double spread() const { return expected == 0 ? 1 : std::sqrt(std::max(0.0, 1 - sum * sum / count / expected)); }
};

}  // namespace qtune::quantize
