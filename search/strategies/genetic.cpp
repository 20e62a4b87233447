// A steady-state genetic algorithm: the population is the fastest configs so far, and each choice is a child of two.
#include "search/strategies/learner.h"

namespace qtune {
namespace {

constexpr std::size_t kPopulation = 16;
constexpr int kAttempts = 128;
constexpr int kAttemptsPerMutation = 16;

class Genetic final : public Learner {
 public:
  using Learner::Learner;

 private:
  std::optional<int> choose() override {
    const std::vector<int> population = leaders(kPopulation);
    if (trials().size() < kPopulation || population.empty()) return std::nullopt;
    // A child may be invalid or taken. The more often that happens, the further the next one strays.
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      Pool::Ranks child = parent(population);
      const Pool::Ranks& other = parent(population);
      for (std::size_t knob = 0; knob < child.size(); ++knob) {
        if (random_below(2) == 0) child[knob] = other[knob];
      }
      for (int i = 0; i <= attempt / kAttemptsPerMutation; ++i) pool().mutate(child, engine());
      if (const auto id = pool().find(child); id && !is_taken(*id)) return id;
    }
    return std::nullopt;
  }

  /// Tournament selection: the faster of two random members.
  const Pool::Ranks& parent(const std::vector<int>& population) {
    const std::size_t first = random_below(population.size());
    return pool().ranks(population[std::min(first, random_below(population.size()))]);
  }
};

}  // namespace

std::unique_ptr<Strategy> make_genetic(Space space, std::uint64_t seed, Hints&& /*hints*/) {
  return std::make_unique<Genetic>(std::move(space), seed);
}

}  // namespace qtune
