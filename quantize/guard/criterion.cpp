#include "quantize/guard/criterion.h"

#include "base/message.h"
#include "quantize/guard/rows.h"

namespace qtune::quantize {
namespace {

// Shares of a part's standard deviation: an offset that all logits have would otherwise hide their error.
constexpr double kLoosest = 0.12;
constexpr double kTightest = 0.04;

constexpr double kLeastSpread = 0.1;  // a few samples of one number may have none
constexpr double kMostEmphasis = 4;
constexpr std::size_t kMarginsPerSample = 1024;

// The default bounds of the other metrics.
constexpr double kMostFlips = 0.015;
constexpr double kMostCosineDistance = 0.005;
constexpr double kMostPerplexityRise = 0.02;

/// The share of rows whose two best would change places, with normal noise of that deviation on their margin.
double flips(const std::vector<double>& margins, double noise) {
  if (noise == 0) return 0;
  double sum = 0;
  for (const double margin : margins)
    sum += std::erfc(margin / (std::sqrt(2.0) * noise)) / 2 / static_cast<double>(margins.size());
  return sum;
}

}  // namespace

Criterion::Criterion(std::string tensor, Guess guess, const Demand& demand)
    : tensor_(std::move(tensor)), guess_(std::move(guess)), demand_(demand) {}

void Criterion::study(const Array& expected) {
  const Array scores = as_floats(expected);
  itself_.add(scores, scores);
  const std::vector<Rivals> rivals = rivals_of(scores);
  for (std::size_t row = 0; row < rivals.size(); row += rivals.size() / kMarginsPerSample + 1) {
    const double margin = static_cast<double>(floats(scores)[rivals[row].best]) - floats(scores)[rivals[row].second];
    if (std::isfinite(margin)) margins_.push_back(margin);
  }
}

void Criterion::settle() {
  parts_ = itself_.parts();
  if (demand_.metric == Metric::automatic || demand_.metric == Metric::l2 || itself_.rows() != 0) return;
  refuse("--metric {} needs rows of two values or more, and '{}' has none; use --metric l2",
         kMetricNames.at(static_cast<std::size_t>(demand_.metric)), tensor_);
}

void Criterion::weigh(const Measures& all_in_int8) {
  emphasis_ = std::clamp(all_in_int8.fidelity.emphasis(), 1.0, kMostEmphasis);
}

void Criterion::add(const Array& expected, const Array& actual, Measures& measures) const {
  measures.fidelity.add(expected, actual);
  const bool needs_rows = demand_.metric == Metric::cosine || demand_.metric == Metric::perplexity;
  if (!needs_rows || expected.shape != actual.shape) return;
  const auto losses_of = demand_.metric == Metric::cosine ? cosine_distances : divergences;
  for (const double loss : losses_of(as_floats(expected), as_floats(actual))) {
    measures.row_losses += loss;
    measures.rows += 1;
  }
}

double Criterion::default_bound(const Part& part) const {
  const PairSums sums = itself_.sums_of(part);
  const double spread = std::max(sums.spread(), kLeastSpread);
  if (demand_.metric == Metric::l2 || guess_.purpose != Purpose::classes || !part.is_main()) return kLoosest * spread;
  const double tightest = kTightest / emphasis_;
  const double margin_noise = std::sqrt(2.0) * emphasis_ * spread * sums.magnitude();
  double share = kLoosest;
  while (share > tightest && flips(margins_, share * margin_noise) > kMostFlips) share *= 0.98;
  return std::max(share, tightest) * spread;
}

/// Among few rows, one changed answer says little. So the share is predicted from the margins of many, unless more
/// answers than one were seen to change and they say worse.
double Criterion::changed_answers(const Fidelity& fidelity) const {
  if (fidelity.rows() == 0) return 0;
  const double seen = 1 - *fidelity.top1_agreement() - 1 / static_cast<double>(fidelity.rows());
  return std::max(seen, flips(margins_, fidelity.margin_error()));
}

Reading Criterion::read(const Measures& measures) const {
  const auto of_rows = [&](double error, double usual_bound) {
    const bool is_comparable = std::isfinite(measures.fidelity.margin_error()) && !std::isnan(error);
    return Reading{is_comparable ? std::max(error, 0.0) : HUGE_VAL, demand_.max_error.value_or(usual_bound),
                   demand_.metric, tensor_};
  };
  const double mean_loss = measures.row_losses / std::max(measures.rows, 1.0);
  if (demand_.metric == Metric::cosine) return of_rows(mean_loss, kMostCosineDistance);
  if (demand_.metric == Metric::perplexity) return of_rows(std::expm1(mean_loss), kMostPerplexityRise);
  if (demand_.metric == Metric::top1) return of_rows(changed_answers(measures.fidelity), kMostFlips);

  std::vector<Reading> readings;
  readings.reserve(parts_.size());
  for (const Part& part : parts_) {
    readings.push_back({measures.fidelity.sums_of(part).error(),
                        demand_.max_error ? *demand_.max_error : default_bound(part), Metric::l2, tensor_,
                        part.description()});
  }
  return std::ranges::max(readings, {}, &Reading::excess);
}

double Criterion::largest_error(const Measures& measures) const {
  double largest = 0;
  for (const Part& part : parts_) largest = std::max(largest, measures.fidelity.sums_of(part).error());
  return largest;
}

double Criterion::total_harm(const Measures& measures) const {
  double harm = 0;
  for (const Part& part : parts_) {
    const double energy = itself_.sums_of(part).expected;
    if (energy > 0) harm += measures.fidelity.sums_of(part).difference / energy;
  }
  return harm;
}

}  // namespace qtune::quantize
