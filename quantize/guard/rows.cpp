#include "quantize/guard/rows.h"

#include <numeric>

#include "quantize/guard/parts.h"

namespace qtune::quantize {
namespace {

struct Rows {
  explicit Rows(const Array& array) : axes(array.shape, array.shape.size() == 4 ? 1 : -1), values(floats(array)) {}

  std::int64_t count() const { return values.empty() ? 0 : axes.outer * axes.inner; }

  std::size_t position(std::int64_t row, std::int64_t place) const {
    return (row / axes.inner * axes.count + place) * axes.inner + row % axes.inner;
  }

  std::vector<double> operator[](std::int64_t row) const {
    std::vector<double> copy(axes.count);
    const std::size_t first = position(row, 0);
    for (std::int64_t place = 0; place < axes.count; ++place) copy[place] = values[first + place * axes.inner];
    return copy;
  }

  Channels axes;
  std::span<const float> values;
};

bool is_distribution(const std::vector<double>& row) {
  return std::ranges::min(row) >= 0 && std::abs(std::accumulate(row.begin(), row.end(), 0.0) - 1) < 1e-3;
}

std::vector<double> log_probabilities(std::vector<double> row, bool is_probabilities) {
  if (is_probabilities) {
    for (double& value : row) value = std::log(std::max<double>(value, std::numeric_limits<float>::min()));
  }
  const double largest = std::ranges::max(row);
  double sum = 0;
  for (const double value : row) sum += std::exp(value - largest);
  const double total = largest + std::log(sum);
  for (double& value : row) value -= total;
  return row;
}

}  // namespace

std::vector<Rivals> rivals_of(const Array& scores) {
  const Rows rows(scores);
  if (rows.axes.count < 2) return {};
  std::vector<Rivals> all;
  for (std::int64_t row = 0; row < rows.count(); ++row) {
    const std::size_t first = rows.position(row, 0);
    Rivals rivals{first, first + rows.axes.inner};
    for (std::int64_t place = 1; place < rows.axes.count; ++place) {
      const std::size_t at = first + place * rows.axes.inner;
      if (rows.values[at] > rows.values[rivals.best]) {
        rivals = {at, rivals.best};
      } else if (rows.values[at] > rows.values[rivals.second]) {
        rivals.second = at;
      }
    }
    all.push_back(rivals);
  }
  return all;
}

std::vector<std::int64_t> classes_of(const Array& scores) {
  const Channels axes = Rows(scores).axes;
  std::vector<std::int64_t> classes;
  for (const Rivals& rivals : rivals_of(scores))
    classes.push_back(static_cast<std::int64_t>(rivals.best) / axes.inner % axes.count);
  return classes;
}

std::vector<double> cosine_distances(const Array& expected, const Array& actual) {
  const Rows theirs(expected);
  const Rows ours(actual);
  const float level = mask_level(theirs.values);
  std::vector<double> distances;
  for (std::int64_t row = 0; row < theirs.count(); ++row) {
    const std::vector<double> x = theirs[row];
    const std::vector<double> y = ours[row];
    PairSums sums;
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (std::abs(x[i]) < level) sums.add(x[i], y[i]);
    }
    distances.push_back(1 - sums.cosine());
  }
  return distances;
}

std::vector<double> divergences(const Array& expected, const Array& actual) {
  const Rows theirs(expected);
  const Rows ours(actual);
  std::vector<double> all;
  for (std::int64_t row = 0; row < theirs.count(); ++row) {
    const bool is_probabilities = is_distribution(theirs[row]);
    const std::vector<double> p = log_probabilities(theirs[row], is_probabilities);
    const std::vector<double> q = log_probabilities(ours[row], is_probabilities);
    double& divergence = all.emplace_back();
    for (std::size_t i = 0; i < p.size(); ++i) {
      if (std::exp(p[i]) > 0) divergence += std::exp(p[i]) * (p[i] - q[i]);
    }
  }
  return all;
}

}  // namespace qtune::quantize
