#include "quantize/guard/fidelity.h"

#include <stdexcept>

#include "base/format.h"
#include "quantize/guard/parts.h"
#include "quantize/guard/rows.h"

namespace qtune::quantize {
namespace {

/// A longer axis is time or a flattened image.
constexpr std::int64_t kMostChannels = 1 << 18;

bool is_comparable(const Array& expected, const Array& actual) {
  return expected.shape == actual.shape && std::ranges::equal(floats(expected), floats(actual), [](float x, float y) {
           return std::isfinite(x) ? std::isfinite(y) : x == y;
         });
}

}  // namespace

std::string Part::description() const {
  constexpr std::size_t kShown = 4;
  if (channels.empty()) return is_far_above ? "the largest values" : "";
  std::string list;
  for (std::size_t i = 0; i < std::min(channels.size(), kShown); ++i)
    list += text::format("{}{}", i == 0 ? "" : ", ", channels[i]);
  if (channels.size() > kShown) list += text::format(" and {} more", channels.size() - kShown);
  return text::format("channel{} {} of axis {}", channels.size() == 1 ? "" : "s", list, axis);
}

void Fidelity::follow_shape(const Extents& shape) {
  for (Tier& tier : tiers_) {
    if (!has_samples_) tier.axes.resize(shape.size());
    for (std::size_t axis = 0; axis < tier.axes.size(); ++axis) {
      std::vector<PairSums>& channels = tier.axes[axis];
      const bool is_batch = axis == 0 && shape.size() > 1;
      if (!has_samples_ && !is_batch && shape[axis] <= kMostChannels) channels.resize(shape[axis]);
      if (tier.axes.size() != shape.size() || std::ssize(channels) != shape[axis]) channels.clear();
    }
  }
  has_samples_ = true;
}

void Fidelity::add_values(const Array& expected, const Array& actual) {
  const std::span<const float> x = floats(expected);
  const std::span<const float> y = floats(actual);
  const float level = mask_level(x);
  const auto tier_of = [&](std::int64_t at) -> Tier& { return tiers_[std::abs(x[at]) < level ? 0 : 1]; };
  for (std::int64_t at = 0; at < std::ssize(x); ++at) {
    if (std::isfinite(x[at])) tier_of(at).all.add(x[at], y[at]);
  }
  for (std::size_t axis = 0; axis < tiers_[0].axes.size(); ++axis) {
    if (tiers_[0].axes[axis].size() < 2) continue;
    Channels(expected.shape, static_cast<std::int64_t>(axis)).each([&](std::int64_t at, std::int64_t channel) {
      if (std::isfinite(x[at])) tier_of(at).axes[axis][channel].add(x[at], y[at]);
    });
  }
}

void Fidelity::add_rows(const Array& expected, const Array& actual) {
  const std::span<const float> x = floats(expected);
  const std::span<const float> y = floats(actual);
  const std::vector<Rivals> chosen = rivals_of(actual);
  for (std::size_t row = 0; const auto& [best, second] : rivals_of(expected)) {
    agreeing_ += chosen[row++].best == best ? 1 : 0;
    const double error = (static_cast<double>(y[best]) - y[second]) - (static_cast<double>(x[best]) - x[second]);
    if (std::isfinite(error)) margins_ += error * error;
  }
}

void Fidelity::add(const Array& expected, const Array& actual) {
  const Array theirs = as_floats(expected);
  const Array ours = as_floats(actual);
  if (!is_comparable(theirs, ours)) {
    is_infinitely_wrong_ = true;
    rows_ += std::ssize(rivals_of(theirs));
    return;
  }
  if (theirs.bytes.empty()) return;
  follow_shape(theirs.shape);
  add_values(theirs, ours);
  rows_ += std::ssize(rivals_of(theirs));
  add_rows(theirs, ours);
}

std::vector<Part> Fidelity::parts() const {
  std::vector<Part> parts;
  for (const bool is_far_above : {false, true}) {
    const Tier& tier = tiers_[is_far_above ? 1 : 0];
    if (is_far_above && tier.all.count == 0) break;
    parts.push_back({is_far_above});
    for (std::size_t axis = 0; axis < tier.axes.size(); ++axis) {
      for (std::vector<std::size_t>& group : group_by_size(tier.axes[axis]))
        parts.push_back({is_far_above, axis, std::move(group)});
    }
  }
  return parts;
}

PairSums Fidelity::sums_of(const Part& part) const {
  if (is_infinitely_wrong_) return {.count = 1, .expected = 1, .difference = HUGE_VAL};
  const Tier& tier = tiers_[part.is_far_above ? 1 : 0];
  if (part.channels.empty() || !has_samples_) return tier.all;
  PairSums sums;
  for (const std::size_t channel : part.channels) sums += tier.axes.at(part.axis).at(channel);
  return sums;
}

Part Fidelity::worst_part() const {
  return std::ranges::max(parts(), {}, [&](const Part& part) { return sums_of(part).error(); });
}

double Fidelity::margin_error() const {
  if (is_infinitely_wrong_) return HUGE_VAL;
  return rows_ == 0 ? 0 : std::sqrt(margins_ / static_cast<double>(rows_));
}

double Fidelity::emphasis() const {
  const PairSums& sums = tiers_[0].all;
  if (is_infinitely_wrong_ || margins_ == 0 || sums.difference == 0) return 1;
  return margin_error() / std::sqrt(2 * sums.difference / sums.count);
}

std::optional<double> Fidelity::top1_agreement() const {
  return rows_ == 0 ? std::nullopt : std::optional(static_cast<double>(agreeing_) / static_cast<double>(rows_));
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
