#include "search/strategies/surrogate_search.h"

#include <algorithm>
#include <cmath>

namespace qtune {
namespace {

constexpr int kSampleAttempts = 1024;
constexpr std::size_t kSampleGrowth = 128;
constexpr std::size_t kLeastSampled = 32;  // to scale features by
constexpr std::size_t kMostSampled = 4096;
constexpr int kRandomStarts = 192;
constexpr int kRounds = 3;
constexpr std::size_t kEnoughRated = 640;
constexpr std::size_t kClimbers = 4;
constexpr int kLeaps = 16;
constexpr std::size_t kRunnersUp = 32;

void append(std::vector<int>& ids, const std::vector<int>& more) { ids.insert(ids.end(), more.begin(), more.end()); }

}  // namespace

Encoding& SurrogateSearch::encoding() {
  if (encoding_) return *encoding_;
  for (std::size_t i = 0; i < kLeastSampled && sample_.size() < kLeastSampled; ++i) grow_sample();
  return encoding_.emplace(pool(), sample_, std::move(hints_), engine());
}

Examples SurrogateSearch::examples_of(const std::vector<Trial>& trials) {
  std::vector<int> ids(trials.size());
  std::ranges::transform(trials, ids.begin(), &Trial::id);
  return {encoding().points(ids), merits(trials)};
}

void SurrogateSearch::grow_sample() {
  const Space& space = pool().space();
  const std::size_t wanted = space.combinations() == 0 ? 0 : std::min(sample_.size() + kSampleGrowth, kMostSampled);
  for (int attempt = 0; attempt < kSampleAttempts && sample_.size() < wanted; ++attempt) {
    const std::optional<Config> config = space.at(random_below(space.combinations()));
    if (config) sample_.push_back(pool().find_nearest(*config).value());
  }
}

// A rule that ties knobs together may leave no valid step in one knob, so some steps are leaps in two.
std::vector<int> SurrogateSearch::steps_from(const std::vector<int>& ids) {
  std::vector<int> steps;
  for (const int id : ids) {
    append(steps, pool().neighbours(id));
    for (int leap = 0; leap < kLeaps; ++leap) {
      Pool::Ranks ranks = pool().ranks(id);
      pool().mutate(ranks, engine());
      pool().mutate(ranks, engine());
      if (const auto step = pool().find(ranks)) steps.push_back(*step);
    }
  }
  return steps;
}

std::optional<int> SurrogateSearch::best_by(const Scorer& scorer) {
  std::vector<std::pair<float, int>> rated;  // best first
  std::unordered_set<int> seen;
  const auto rate = [&](std::vector<int> ids) {
    std::erase_if(ids, [&](int id) { return is_taken(id) || !seen.insert(id).second; });
    if (ids.empty()) return;
    const std::vector<float> scores = scorer(ids);
    // fmax turns a NaN into the lowest score.
    for (std::size_t i = 0; i < ids.size(); ++i) rated.emplace_back(std::fmax(scores[i], -HUGE_VALF), ids[i]);
    std::ranges::sort(rated, std::greater());
  };

  std::vector<int> starts = steps_from(leaders(kClimbers));
  append(starts, encoding().favourites());
  append(starts, runners_up_);
  grow_sample();
  for (int i = 0; i < kRandomStarts && !sample_.empty(); ++i) starts.push_back(sample_[random_below(sample_.size())]);
  rate(starts);

  std::unordered_set<int> climbed;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<int> climbers;
    for (const auto& [score, id] : rated) {
      if (climbers.size() < kClimbers && climbed.insert(id).second) climbers.push_back(id);
    }
    rate(steps_from(climbers));
    if (rated.size() >= kEnoughRated) break;
  }

  runners_up_.resize(std::min(rated.size(), kRunnersUp));
  for (std::size_t i = 0; i < runners_up_.size(); ++i) runners_up_[i] = rated[i].second;
  return rated.empty() ? std::nullopt : std::optional(rated.front().second);
}

}  // namespace qtune
