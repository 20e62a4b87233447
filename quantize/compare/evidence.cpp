#include "quantize/compare/evidence.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"

namespace qtune::quantize {
namespace {

// Ratios from which a cause is named.
constexpr double kOutlier = 6;
constexpr double kUneven = 4;
constexpr double kWide = 4;

constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kCauses{{
    {"rounding", "if that is too much, leave the node in float with tune quantize --exclude"},
    {"clipping", "calibrate with max or mse, as tune quantize does where it matters, on samples like these"},
    {"range too wide", "calibrate on samples like these, and leave masks and their sums in float"},
    {"outlier channels",
     "move them into the weights with SmoothQuant, as tune quantize does, or leave the node in float"},
    {"per-tensor scale over uneven channels", "give the weights a scale for each output channel"},
    {"scale on the wrong axis", "quantize the weights along their output channels, and name that axis"},
    {"weights that differ", "check the weights' scales and zero points, and that both files come from one model"},
    {"saturation on x86 without VNNI", "run it with tune infer, which is exact, or quantize with --reduce-range"},
}};

/// What is not a number is as bad as can be.
double relative(double energy, double signal) {
  const double error = energy == 0 ? 0 : std::sqrt(energy / signal);
  return std::isnan(error) ? HUGE_VAL : error;
}

using Explanation = std::pair<Diagnosis, std::string>;

Explanation explain_clipping(const ActivationEvidence& tensor) {
  return {Diagnosis::clipping,
          text::format("{:.2g}% of its {} is clipped: that reaches {:.3g}, and its range {:.3g}",
                       100 * tensor.clipped_values / tensor.values, tensor.role, tensor.furthest, tensor.range_end)};
}

Explanation explain_rounding(const ActivationEvidence& tensor) {
  const auto peak = std::ranges::max_element(tensor.channel_peaks);
  const double ratio = *peak / median_of_positive(tensor.channel_peaks);
  if (tensor.range > kWide * *peak && tensor.range / *peak > ratio) {
    return {Diagnosis::wide_range,
            text::format("its {} reaches {:.3g}, and has a range of {:.3g}", tensor.role, *peak, tensor.range)};
  }
  if (ratio < kOutlier)
    return {Diagnosis::rounding, text::format("of its {}, whose range is {:.3g}", tensor.role, tensor.range)};
  return {Diagnosis::outlier_channels,
          text::format("channel {} of its {} reaches {:.3g}, {:.3g} times the median channel",
                       peak - tensor.channel_peaks.begin(), tensor.role, *peak, ratio)};
}

Explanation explain(const WeightEvidence& weights) {
  if (weights.is_on_wrong_axis)
    return {Diagnosis::wrong_axis, "its weights' scales follow the channels that are summed over"};
  if (weights.clipped_share > 0.5 && weights.steps_off > 0.4)
    return {Diagnosis::clipping, "its largest weights are clipped"};
  if (weights.steps_off > 2)
    return {Diagnosis::other_weights, text::format("its weights are off by {:.3g} steps", weights.steps_off)};
  if (!weights.is_per_tensor || weights.unevenness < kUneven) return {Diagnosis::rounding, "of its weights"};
  return {Diagnosis::uneven_channels,
          text::format("its weights' largest channel is {:.3g} times their median one", weights.unevenness)};
}

}  // namespace

std::string_view name_of(Diagnosis cause) { return kCauses.at(static_cast<std::size_t>(cause)).first; }

std::string_view remedy_for(Diagnosis cause) { return kCauses.at(static_cast<std::size_t>(cause)).second; }

void ActivationEvidence::add(const Array& original, const Quantized& quantized, std::int64_t channel_axis,
                             const Harm& harm) {
  const Array within = quantized.clipped(original);
  const Array excess = minus(original, within);
  const auto beyond = std::ranges::count_if(floats(excess), [](float value) { return value != 0; });
  if (beyond > 0) {
    clipping += harm(original, within);
    const auto worst = std::ranges::max_element(floats(excess), {}, [](float value) { return std::abs(value); });
    const auto at = worst - floats(excess).begin();
    if (std::abs(*worst) > std::abs(furthest - range_end)) {
      furthest = floats(original)[at];
      range_end = floats(within)[at];
    }
  }
  rounding += harm(within, quantized.restored());
  values += static_cast<double>(floats(original).size());
  clipped_values += static_cast<double>(beyond);

  const float zero = floats(quantized.zeros)[0] + (quantized.element == Element::s8 ? 128.0F : 0.0F);
  range = std::max(range, std::max(zero, 255 - zero) * floats(quantized.steps)[0]);
  const Channels channels(original.shape, channel_axis);
  channel_peaks.resize(std::max<std::int64_t>({1, std::ssize(channel_peaks), channels.count}));
  channels.each([&, all = floats(original)](std::int64_t at, std::int64_t c) {
    channel_peaks[c] = std::max(channel_peaks[c], std::abs(all[at]));
  });
}

Finding verdict_on(const Evidence& evidence) {
  Parts parts{.weights = relative(evidence.weights.error, evidence.signal),
              .saturation = relative(evidence.saturation, evidence.signal)};
  double largest = parts.weights;
  Explanation explanation =
      largest > 0 ? explain(evidence.weights) : Explanation{Diagnosis::rounding, "none was found"};
  const auto outweighs = [&](double error) {
    const bool is_largest = error > largest;
    if (is_largest) largest = error;
    return is_largest;
  };
  for (const ActivationEvidence& tensor : evidence.activations) {
    const double clipping = relative(tensor.clipping, tensor.signal);
    const double rounding = relative(tensor.rounding, tensor.signal);
    parts.clipping = std::hypot(parts.clipping, clipping);
    parts.rounding = std::hypot(parts.rounding, rounding);
    if (outweighs(clipping)) explanation = explain_clipping(tensor);
    if (outweighs(rounding)) explanation = explain_rounding(tensor);
  }
  if (outweighs(parts.saturation)) {
    explanation = {Diagnosis::saturation,
                   text::format("u8 by s8, and {:.2g}% of its pairs of weights can overflow 16 bits",
                                100 * evidence.unsafe_share)};
  }
  const double error =
      std::hypot(std::hypot(parts.clipping, parts.rounding), std::hypot(parts.weights, parts.saturation));
  return {.node = evidence.node,
          .position = evidence.position,
          .error = error,
          .parts = parts,
          .cause = explanation.first,
          .detail = explanation.second};
}

}  // namespace qtune::quantize
