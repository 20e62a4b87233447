#include "quantize/bound.h"

#include <algorithm>

namespace qtune::quantize {
namespace {

// Shares of an output's standard deviation: an offset that all logits have would otherwise hide their error.
constexpr double kLoosest = 0.12;
constexpr double kTightest = 0.04;

constexpr double kLeastSpread = 0.1;  // a few samples of one number may have none
constexpr double kMostFlips = 0.015;
constexpr double kMostEmphasis = 4;
constexpr std::size_t kMostSamples = 128;

/// The share of rows whose two best would change places, with that much normal noise on each.
double flips(const std::vector<double>& margins, double noise) {
  double sum = 0;
  for (const double margin : margins) sum += std::erfc(margin / (2 * noise)) / 2 / static_cast<double>(margins.size());
  return sum;
}

}  // namespace

DefaultBound::DefaultBound(const Model& model, const Samples& samples, const Context& context) {
  observe(model, model.skeleton, samples.spread(kMostSamples).first, model.outputs, "choosing --max-error", context,
          [&](const std::vector<Array>& values) {
            for (const std::size_t i : numeric_outputs(values)) {
              const Array scores = as_floats(values[i]);
              outputs_[i].itself.add(scores, scores);
              for (const auto& [best, second] : rivals_of(values[i]))
                outputs_[i].margins.push_back(floats(scores)[best] - floats(scores)[second]);
            }
          });
}

double DefaultBound::operator()(double emphasis) const {
  emphasis = std::clamp(emphasis, 1.0, kMostEmphasis);
  const double tightest = kTightest / emphasis;
  double least = HUGE_VAL;
  for (const auto& [position, output] : outputs_) {
    const double spread = std::max(output.itself.spread(), kLeastSpread);
    const double noise = emphasis * spread * output.itself.magnitude();
    double share = kLoosest;
    while (share > tightest && flips(output.margins, share * noise) > kMostFlips) share *= 0.98;
    least = std::min(least, std::max(share, tightest) * spread);
  }
  return least;
}

}  // namespace qtune::quantize
