#include "quantize/smoothing_factors.h"

#include <algorithm>
#include <cmath>

namespace qtune::quantize {
namespace {

// The share of its weights' squared error that a product keeps, when they make up for each other.
constexpr double kCompensatedShare = 0.1;

constexpr float kOutlier = 1.5F;  // times the usual channel's peak

std::vector<float> with_floor(std::vector<float> peaks, float share_of_median) {
  const float floor = std::max(share_of_median * median_of_positive(peaks), 1e-20F);
  for (float& peak : peaks) peak = std::max(peak, floor);
  return peaks;
}

/// A channel that was quiet during calibration need not stay so.
std::vector<float> likely_peaks(const ChannelStatistics& activation) { return with_floor(activation.peaks, 0.5F); }

/// Squared errors, on other samples than these and as many.
struct Noise {
  double rounding = 0;
  double clipping = 0;

  double total() const { return rounding + clipping; }
};

/// How far other samples will pass each channel's peak: as with a normal distribution's tail or, if that is more, as
/// far as peaks have passed their runners-up. The rare large values of a GELU make it several times more.
std::vector<double> overshoots_of(const ChannelStatistics& activation) {
  double gaps = 0;
  double count = 0;
  for (std::size_t c = 0; c < activation.peaks.size(); ++c) {
    if (!(activation.runners_up[c] > 0)) continue;
    gaps += 1 - activation.runners_up[c] / activation.peaks[c];
    ++count;
  }
  const double usual_gap = gaps / std::max(count, 1.0) * median_of_positive(activation.peaks);
  std::vector<double> overshoots(activation.peaks.size());
  std::ranges::transform(
      likely_peaks(activation), activation.nonzeros, overshoots.begin(),
      [&](double peak, double nonzeros) { return std::max(peak / (2 * std::log(nonzeros + 3)), usual_gap); });
  return overshoots;
}

/// About one of a channel's values will pass the peak that was seen.
double clipping_noise(double peak, double overshoot, double step) {
  return 2 * overshoot * overshoot * std::exp((peak - 127 * step) / overshoot);
}

/// An output gets its activations' noise through its weights, and its weights' through its activations.
Noise noise_with(const std::vector<float>& factors, const Use& use, const WeightRule& rule) {
  const ChannelStatistics& activation = use.activation;
  const std::vector<float> peaks = likely_peaks(activation);
  const std::vector<double> overshoots = overshoots_of(activation);
  double step = 0;
  std::vector<double> energies;
  for (std::size_t c = 0; c < factors.size(); ++c) {
    step = std::max<double>(step, peaks[c] / factors[c] / 127);
    energies.push_back(activation.energies[c] / factors[c] / factors[c]);
  }
  Noise noise;
  for (const auto& [weights, axes, is_compensated] : use.readers) {
    const std::span<const float> values = floats(weights);
    std::vector<double> squares(axes.inputs());
    std::vector<double> met(axes.outputs());
    std::vector<float> largest(axes.outputs());
    axes.each([&](std::int64_t at, std::int64_t in, std::int64_t out) {
      const float weight = values[at] * factors[in];
      squares[in] += static_cast<double>(weight) * weight;
      met[out] += energies[in];
      largest[out] = std::max(largest[out], std::abs(weight));
    });
    if (!rule.per_channel) std::ranges::fill(largest, std::ranges::max(largest));
    for (std::int64_t in = 0; in < axes.inputs(); ++in) {
      noise.rounding += squares[in] * activation.nonzeros[in] * step * step / 12;
      noise.clipping += squares[in] * clipping_noise(peaks[in] / factors[in], overshoots[in] / factors[in], step);
    }
    for (std::int64_t out = 0; out < axes.outputs(); ++out) {
      noise.rounding +=
          std::pow(largest[out] / rule.largest(), 2) / 12 * met[out] * (is_compensated ? kCompensatedShare : 1);
    }
  }
  return noise;
}

std::vector<std::vector<float>> candidates_of(const std::vector<float>& peaks, const std::vector<float>& weight_peaks) {
  std::vector<std::vector<float>> candidates;
  const auto add = [&](const std::vector<float>& from, float alpha, float beta) {
    std::vector<float>& factors = candidates.emplace_back(from.size());
    for (std::size_t c = 0; c < from.size(); ++c)
      factors[c] = std::pow(from[c], alpha) / std::pow(weight_peaks[c], beta);
    const float usual = median_of_positive(factors);
    for (float& factor : factors) factor /= usual;
  };
  for (const float alpha : {0.3F, 0.5F, 0.6F, 0.7F, 0.8F, 0.9F, 1.0F}) add(peaks, alpha, 1 - alpha);
  // These leave the other channels room for values that calibration did not see.
  for (const float alpha : {0.7F, 0.85F, 1.0F}) add(with_floor(peaks, kOutlier), alpha, 0);
  return candidates;
}

}  // namespace

void ChannelStatistics::add(const Array& values, std::int64_t axis) {
  const Channels channels(values.shape, axis);
  peaks.resize(channels.count);
  runners_up.resize(channels.count);
  energies.resize(channels.count);
  nonzeros.resize(channels.count);
  std::vector<float> largest(channels.count);
  channels.each([&, all = floats(values)](std::int64_t at, std::int64_t c) {
    largest[c] = std::max(largest[c], std::abs(all[at]));
    energies[c] += static_cast<double>(all[at]) * all[at];
    nonzeros[c] += all[at] != 0 ? 1 : 0;
  });
  for (std::int64_t c = 0; c < channels.count; ++c) {
    runners_up[c] = std::max(runners_up[c], std::min(peaks[c], largest[c]));
    peaks[c] = std::max(peaks[c], largest[c]);
  }
}

Smoothing best_smoothing(const std::vector<Use>& uses, const WeightRule& rule) {
  const std::size_t channels = uses.front().activation.peaks.size();
  Smoothing best{std::vector<float>(channels, 1)};
  std::vector<float> peaks(channels);  // over their activation's usual one
  std::vector<float> weight_peaks(channels);
  std::vector<Noise> plain;
  for (const Use& use : uses) {
    const std::vector<float> own = likely_peaks(use.activation);
    const float usual = median_of_positive(own);
    for (std::size_t c = 0; c < channels; ++c) peaks[c] = std::max(peaks[c], own[c] / usual);
    for (const Reader& reader : use.readers) {
      reader.axes.each([&, values = floats(reader.weights)](std::int64_t at, std::int64_t in, std::int64_t) {
        weight_peaks[in] = std::max(weight_peaks[in], std::abs(values[at]));
      });
    }
    plain.push_back(noise_with(best.factors, use, rule));
  }
  weight_peaks = with_floor(weight_peaks, 0x1p-6F);

  double least = 1;
  for (const std::vector<float>& factors : candidates_of(peaks, weight_peaks)) {
    double total = 0;
    double rounding = 0;
    for (std::size_t i = 0; i < uses.size(); ++i) {
      const Noise noise = noise_with(factors, uses[i], rule);
      total += noise.total() / plain[i].total() / static_cast<double>(uses.size());
      rounding += noise.rounding / plain[i].rounding / static_cast<double>(uses.size());
    }
    if (!(total < least)) continue;
    least = total;
    // Factors that only widen the range promise less clipping, from a few peaks. So they must gain in rounding too.
    best = {factors, std::max(total, rounding)};
  }
  return best;
}

}  // namespace qtune::quantize
