#pragma once

#include "search/strategies/encoding.h"
#include "search/strategies/learner.h"

namespace qtune {

/// A learner that rates configs with a model. A space is too large to rate whole, so this class looks for the
/// model's favourite, with work that is bounded by counts: a clock would make the result depend on more than the seed.
class SurrogateSearch : public Learner {
 public:
  SurrogateSearch(Space space, std::uint64_t seed, Hints hints)
      : Learner(std::move(space), seed), hints_(std::move(hints)) {}

 protected:
  /// Rates configs; higher is better.
  using Scorer = std::function<std::vector<float>(const std::vector<int>& ids)>;

  /// Hill-climbs on the scores, and gives the best config met that is not taken. The climb starts from the leaders, the
  /// priors' favourites, the last climb's runners-up and some random configs.
  std::optional<int> best_by(const Scorer& scorer);

  Examples examples_of(const std::vector<Trial>& trials);

  /// Made at first use, since many templates' strategies are never asked to choose.
  Encoding& encoding();

 private:
  void grow_sample();
  std::vector<int> steps_from(const std::vector<int>& ids);

  Hints hints_;
  std::optional<Encoding> encoding_;
  std::vector<int> sample_;  // uniform, with replacement
  std::vector<int> runners_up_;
};

}  // namespace qtune
