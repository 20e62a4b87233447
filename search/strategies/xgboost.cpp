// A cost model in AutoTVM's manner: boosted trees rank the configs, and are trained again after every few results.
#include <algorithm>

#include "search/strategies/boosting.h"
#include "search/strategies/surrogate_search.h"

namespace qtune {
namespace {

constexpr std::size_t kResultsPerTraining = 8;
constexpr std::size_t kMostExamples = 512;
constexpr std::size_t kPatience = 16;

class Xgboost final : public SurrogateSearch {
 public:
  using SurrogateSearch::SurrogateSearch;

 private:
  std::optional<int> choose() override {
    if (trials().size() >= trained_trials_ + kResultsPerTraining && !encoding().axes().empty()) {
      model_ = boost_trees(examples_of(digest(trials(), kMostExamples)));
      trained_trials_ = trials().size();
    }
    if (!model_) return next_favourite();
    // The trees give no uncertainty, so only random choices lead the search out of a region that it has settled in.
    const int choices_per_random_one = trials_without_gain(trials()) < kPatience ? 20 : 3;
    if (random_below(choices_per_random_one) == 0) return std::nullopt;
    return best_by([&](const std::vector<int>& ids) {
      std::vector<float> scores(ids.size());
      std::ranges::transform(model_(encoding().points(ids)), scores.begin(), &Estimate::mean);
      return scores;
    });
  }

  /// Before the first training, the priors' favourites alternate with random configs, which test the priors elsewhere.
  std::optional<int> next_favourite() {
    const std::vector<int>& ids = encoding().favourites();
    const auto next = std::ranges::find_if(ids, [&](int id) { return !is_taken(id); });
    return next == ids.end() || turn() % 2 == 1 ? std::nullopt : std::optional(*next);
  }

  Surrogate model_;
  std::size_t trained_trials_ = 0;
};

}  // namespace

std::unique_ptr<Strategy> make_xgboost(Space space, std::uint64_t seed, Hints&& hints) {
  return std::make_unique<Xgboost>(std::move(space), seed, std::move(hints));
}

}  // namespace qtune
