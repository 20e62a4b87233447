#include "quantize/guard.h"

#include <algorithm>
#include <numeric>

#include "text/format.h"

namespace qtune::quantize {
namespace {

constexpr std::size_t kRunsForRanking = 300;

}  // namespace

Guard::Guard(const Model& model, Samples held_out, const Context& context)
    : model_(model), samples_(std::move(held_out)), context_(context) {
  observe(model, model.skeleton, samples_, model.outputs, "running the float model", context,
          [&](std::vector<Array>& values) { expected_.push_back(std::move(values)); });
  outputs_ = numeric_outputs(expected_.front());
}

Guard::Errors Guard::measure(const Skeleton& skeleton, const std::vector<std::size_t>& positions,
                             std::string_view stage) const {
  const Session session = open(model_, skeleton, model_.outputs, context_.threads);
  std::map<std::size_t, Fidelity> fidelities;
  Errors errors;
  for (const std::size_t position : positions) {
    const std::vector<Array> actual = samples_.run(session, position);
    double& squared = errors.by_sample.emplace_back();
    for (const std::size_t output : outputs_) {
      const Array& expected = expected_[position][output];
      fidelities[output].add(expected, actual[output]);
      const bool is_comparable = actual[output].shape == expected.shape && is_finite(actual[output]);
      squared += is_comparable ? energy(minus(as_floats(expected), as_floats(actual[output]))) : HUGE_VAL;
    }
    if (!stage.empty()) context_.progress(stage, errors.by_sample.size(), positions.size());
  }
  for (const auto& [output, fidelity] : fidelities) {
    errors.overall = std::max(errors.overall, fidelity.error());
    errors.emphasis = std::max(errors.emphasis, fidelity.emphasis());
  }
  return errors;
}

Guard::Verdict Guard::enforce(const Sites& sites, const Bound& bound_for, const Writer& write) const {
  std::vector<std::size_t> all(samples_.size());
  std::iota(all.begin(), all.end(), 0);
  const Errors first = measure(write(sites), all, "checking");
  const double bound = bound_for(first.emphasis);
  if (first.overall <= bound || sites.size() == 1) return {bound, first.overall, first.overall};

  // Each site alone, on the samples that suffered most.
  std::vector<std::size_t> worst = all;
  std::ranges::stable_sort(worst, std::greater(), [&](std::size_t position) { return first.by_sample[position]; });
  worst.resize(std::clamp<std::size_t>(kRunsForRanking / sites.size(), 1, worst.size()));
  std::vector<std::pair<NodeId, double>> harms;
  for (const NodeId site : sites) {
    harms.emplace_back(site, measure(write({site}), worst, "").overall);
    context_.progress("ranking the nodes by harm", harms.size(), sites.size());
  }
  std::ranges::stable_sort(harms, std::greater(), &std::pair<NodeId, double>::second);

  const auto error_without = [&](std::size_t count) {
    Sites kept = sites;
    for (std::size_t i = 0; i < count; ++i) kept.erase(harms[i].first);
    return measure(write(kept), all, text::format("checking with {} in float", count)).overall;
  };
  std::size_t too_few = 0;
  std::size_t enough = 1;
  double error = 0;
  while ((error = error_without(enough)) > bound && enough + 1 < sites.size()) {
    too_few = std::exchange(enough, std::min(2 * enough, sites.size() - 1));
  }
  while (error <= bound && enough - too_few > 1) {
    const std::size_t middle = std::midpoint(too_few, enough);
    const double there = error_without(middle);
    there <= bound ? void(std::tie(enough, error) = std::pair(middle, there)) : void(too_few = middle);
  }
  harms.resize(enough);
  return {bound, first.overall, error, harms};
}

}  // namespace qtune::quantize
