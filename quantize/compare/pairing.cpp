#include "quantize/compare/pairing.h"

#include <algorithm>
#include <cmath>

namespace qtune::quantize {
namespace {

constexpr std::size_t kSampled = 4096;
constexpr double kLeastAgreement = 0.8;
constexpr double kMostMisfits = 0.05;
constexpr double kLeftUnexplained = 0.1;

float step_at(const Quantized& weights, std::int64_t at) {
  return floats(weights.steps)[weights.steps.shape.empty() ? 0 : at];
}

float usual_step(const Quantized& weights) {
  double sum = 0;
  for (const float step : floats(weights.steps)) sum += std::abs(step);
  return static_cast<float>(sum / static_cast<double>(floats(weights.steps).size()));
}

/// Of signs, which no scale changes: from -1 to 1.
double agreement(std::span<const float> one, std::span<const float> other) {
  double sum = 0;
  double count = 0;
  for (std::size_t i = 0; i < std::min(kSampled, one.size()); ++i) {
    const std::size_t at = one.size() <= kSampled ? i : i * 2'654'435'761 % one.size();
    if (one[at] == 0 || other[at] == 0) continue;
    count += 1;
    sum += (one[at] > 0) == (other[at] > 0) ? 1 : -1;
  }
  return sum / (count + 1);
}

/// Whether rounding and clipping account for nearly all of the difference.
bool fits(const Quantized& weights, const Array& restored, const Array& truth, float their_step) {
  const Array errors = minus(weights.clipped(truth), restored);
  double misfits = 0;
  for (std::int64_t at = 0; const float error : floats(errors))
    misfits += std::abs(error) > step_at(weights, at++) + their_step ? 1 : 0;
  return misfits <= kMostMisfits * static_cast<double>(floats(errors).size());
}

struct Factors {
  std::vector<float> inputs;
  std::vector<float> outputs;
};

/// restored = truth x input's factor x output's factor, by least squares in steps, for each in turn.
Factors fit_factors(const Quantized& weights, const Array& restored, const Array& truth, const WeightAxes& axes) {
  Factors factors{std::vector<float>(axes.inputs(), 1), std::vector<float>(axes.outputs(), 1)};
  for (int round = 0; round < 12; ++round) {
    const bool of_outputs = round % 2 == 0;
    std::vector<float>& fitted = of_outputs ? factors.outputs : factors.inputs;
    std::vector<std::pair<double, double>> sums(fitted.size());
    axes.each([&, ours = floats(restored), theirs = floats(truth)](std::int64_t at, std::int64_t in, std::int64_t out) {
      const double per_step = 1 / step_at(weights, at);
      const double x = theirs[at] * (of_outputs ? factors.inputs[in] : factors.outputs[out]) * per_step;
      auto& [above, below] = sums[of_outputs ? out : in];
      above += x * ours[at] * per_step;
      below += x * x;
    });
    std::ranges::transform(sums, fitted.begin(), [](const auto& sum) {
      return sum.second > 0 ? static_cast<float>(sum.first / sum.second) : 1.0F;
    });
  }
  return factors;
}

bool is_even(const std::vector<float>& values) {
  const float usual = median_of_positive(values);
  const auto odd = std::ranges::count_if(values, [&](float value) { return std::abs(value - usual) > 0.05F * usual; });
  return static_cast<double>(odd) <= kMostMisfits * static_cast<double>(values.size());
}

bool scales_follow_inputs(const Quantized& weights, const WeightAxes& axes) {
  std::vector<float> steps(axes.outputs(), NAN);
  bool varies = false;
  axes.each([&](std::int64_t at, std::int64_t, std::int64_t out) {
    const float before = std::exchange(steps[out], step_at(weights, at));
    varies |= !std::isnan(before) && before != steps[out];
  });
  return varies;
}

}  // namespace

OperandValues read_weights(const Subject& subject, const ProductNode& product) {
  Probe probe;
  probe.ask(subject.graph, product.w);
  probe.take(Session(subject.graph, probe.questions(), /*threads=*/1).run(Arrays()));
  return read_operand(subject.graph, product.w, /*quantizes=*/false, probe);
}

Counterparts::Counterparts(const Subject& other, int threads) : entries_(other.products.size()) {
  in_parallel(entries_.size(), threads, [&](std::size_t i) {
    const ProductNode& product = other.products[i];
    if (!other.has_weights(product)) return;
    auto [quantized, original] = read_weights(other, product);
    const bool is_float = original || product.w.data.empty();
    entries_[i] = {original ? std::move(*original) : quantized.restored(), is_float ? 0 : usual_step(quantized)};
  });
}

std::optional<Array> Counterparts::truth_of(const Quantized& weights, const WeightAxes& axes, bool has_scales,
                                            WeightEvidence& evidence) const {
  Array restored = weights.restored();
  evidence.is_on_wrong_axis = scales_follow_inputs(weights, axes);
  std::pair<double, const Entry*> best{kLeastAgreement, nullptr};
  for (const Entry& entry : entries_) {
    const double score = entry.values.shape == restored.shape ? agreement(floats(restored), floats(entry.values)) : 0;
    if (score > best.first) best = {score, &entry};
  }
  if (best.second == nullptr) return std::nullopt;
  const auto& [theirs, their_step] = *best.second;
  if (evidence.is_on_wrong_axis) return theirs;
  if (has_scales && their_step > 1.5F * usual_step(weights)) return restored;
  if (has_scales && fits(weights, restored, theirs, their_step)) return theirs;

  const auto [inputs, outputs] = fit_factors(weights, restored, theirs, axes);
  if (has_scales && is_even(inputs) && is_even(outputs)) return theirs;
  // Scales that were found along one axis and are applied along the other leave each input's factor at their inverse.
  if (inputs.size() == outputs.size() && their_step == 0 && !weights.steps.shape.empty() && !is_even(inputs)) {
    std::vector<float> products(inputs.size());
    axes.each(
        [&](std::int64_t at, std::int64_t, std::int64_t out) { products[out] = inputs[out] * step_at(weights, at); });
    evidence.is_on_wrong_axis = is_even(products);
    if (evidence.is_on_wrong_axis) return theirs;
  }
  Array rescaled = theirs;
  axes.each([&, values = floats(rescaled)](std::int64_t at, std::int64_t in, std::int64_t out) {
    values[at] *= inputs[in] * outputs[out];
  });
  if (their_step > 0) return restored;  // which of two quantized forms is off cannot be told then
  const bool explains = squared_distance(rescaled, restored) < kLeftUnexplained * squared_distance(theirs, restored);
  return !has_scales || explains || fits(weights, restored, rescaled, 0) ? rescaled : theirs;
}

void weigh(const Quantized& weights, const Array& truth, const WeightAxes& axes, WeightEvidence& evidence) {
  const Array errors = minus(truth, weights.restored());
  std::vector<float> peaks(axes.outputs());
  double squared_steps = 0;
  axes.each([&](std::int64_t at, std::int64_t, std::int64_t out) {
    peaks[out] = std::max(peaks[out], std::abs(floats(truth)[at]));
    const double steps = floats(errors)[at] / step_at(weights, at);
    squared_steps += steps * steps;
  });
  evidence.is_per_tensor = weights.steps.shape.empty();
  evidence.unevenness = std::ranges::max(peaks) / median_of_positive(peaks);
  evidence.clipped_share = energy(minus(truth, weights.clipped(truth))) / energy(errors);
  evidence.steps_off = std::sqrt(squared_steps / static_cast<double>(floats(errors).size()));
}

}  // namespace qtune::quantize
