// Uniform sampling without replacement: a Fisher-Yates shuffle that stores only the entries it has moved, so that
// its memory follows the number of draws and not the size of the space.
#include <random>
#include <unordered_map>

#include "search/strategies/traversal.h"

namespace qtune {
namespace {

class RandomOrder final : public Traversal {
 public:
  RandomOrder(Space space, std::uint64_t seed) : Traversal(std::move(space)), engine_(seed) {}

 private:
  std::uint64_t index_at(std::uint64_t step, std::uint64_t combinations) override {
    const std::uint64_t position = step + engine_() % (combinations - step);
    const std::uint64_t drawn = entry(position);
    moved_[position] = entry(step);
    moved_.erase(step);
    return drawn;
  }

  std::uint64_t entry(std::uint64_t position) const {
    const auto found = moved_.find(position);
    return found == moved_.end() ? position : found->second;
  }

  std::mt19937_64 engine_;
  std::unordered_map<std::uint64_t, std::uint64_t> moved_;
};

}  // namespace

std::unique_ptr<Strategy> make_random(Space space, std::uint64_t seed, Hints&& /*hints*/) {
  return std::make_unique<RandomOrder>(std::move(space), seed);
}

}  // namespace qtune
