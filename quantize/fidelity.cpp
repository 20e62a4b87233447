#include "quantize/fidelity.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace qtune::quantize {

void Fidelity::add(const Array& expected, const Array& actual) {
  const Array theirs = as_floats(expected);
  const Array ours = as_floats(actual);
  const bool is_comparable = ours.shape == theirs.shape && ours.bytes.size() == theirs.bytes.size() && is_finite(ours);
  for (std::size_t i = 0; i < floats(theirs).size(); ++i) {
    const double x = floats(theirs)[i];
    const double y = is_comparable ? floats(ours)[i] : 0;
    count_ += 1, sum_ += x, expected_ += x * x, actual_ += y * y, both_ += x * y, difference_ += (x - y) * (x - y);
  }
  const std::vector<std::int64_t> classes = classes_of(theirs);
  rows_ += std::ssize(classes);
  if (!is_comparable) return void(difference_ = HUGE_VAL);
  for (std::size_t row = 0; const std::int64_t chosen : classes_of(ours)) agreeing_ += chosen == classes[row++] ? 1 : 0;
  for (const auto& [best, second] : rivals_of(expected))
    margins_ +=
        std::pow((floats(ours)[best] - floats(ours)[second]) - (floats(theirs)[best] - floats(theirs)[second]), 2);
}

double Fidelity::error() const { return difference_ == 0 ? 0 : std::sqrt(difference_ / expected_); }

double Fidelity::snr_db() const { return -20 * std::log10(error()); }

double Fidelity::cosine() const {
  return difference_ == 0 ? 1 : both_ == 0 ? 0 : both_ / std::sqrt(expected_ * actual_);
}

double Fidelity::spread() const {
  return expected_ == 0 ? 1 : std::sqrt(std::max(0.0, 1 - sum_ * sum_ / count_ / expected_));
}

double Fidelity::emphasis() const {
  if (margins_ == 0 || !std::isfinite(margins_ + difference_)) return 1;
  return std::sqrt(margins_ / static_cast<double>(rows_) / (2 * difference_ / count_));
}

std::optional<double> Fidelity::top1_agreement() const {
  return rows_ == 0 ? std::nullopt : std::optional(static_cast<double>(agreeing_) / static_cast<double>(rows_));
}

std::vector<std::int64_t> classes_of(const Array& scores) {
  const Channels axes(scores.shape, scores.shape.size() == 4 ? 1 : -1);
  if (axes.count < 2 || scores.bytes.empty()) return {};
  const std::span<const float> values = floats(scores);
  std::vector<std::int64_t> classes(axes.outer * axes.inner);
  for (std::int64_t row = 0; row < std::ssize(classes); ++row) {
    const float* const first = &values[row / axes.inner * axes.count * axes.inner + row % axes.inner];
    std::int64_t& best = classes[row];
    for (std::int64_t c = 1; c < axes.count; ++c) best = first[c * axes.inner] > first[best * axes.inner] ? c : best;
  }
  return classes;
}

std::vector<std::pair<std::size_t, std::size_t>> rivals_of(const Array& scores) {
  if (scores.element != Element::f32 || scores.shape.size() != 2 || scores.shape[1] < 2) return {};
  const std::span<const float> values = floats(scores);
  std::vector<std::pair<std::size_t, std::size_t>> rivals;
  std::vector<std::size_t> row(scores.shape[1]);
  for (std::size_t first = 0; first < values.size(); first += row.size()) {
    std::iota(row.begin(), row.end(), first);
    std::ranges::partial_sort(row, row.begin() + 2, std::greater(), [&](std::size_t at) { return values[at]; });
    rivals.emplace_back(row[0], row[1]);
  }
  return rivals;
}

std::vector<std::size_t> numeric_outputs(const std::vector<Array>& outputs) {
  std::vector<std::size_t> reals;
  std::vector<std::size_t> integers;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Element element = outputs[i].element;
    if (type_of(element) || element == Element::s64)
      (element == Element::f32 || element == Element::f16 ? reals : integers).push_back(i);
  }
  if (reals.empty() && integers.empty()) {
    throw std::invalid_argument(
        "the model has no output of float32, float16 or integers to judge it by; export its scores too");
  }
  return reals.empty() ? integers : reals;
}

}  // namespace qtune::quantize
