#pragma once

#include <cstdint>
#include <set>
#include <utility>

#include "search/strategies/strategy.h"

namespace qtune {

/// A strategy that learns nothing: it visits each combination once, in an order of its own.
class Traversal : public Strategy {
 public:
  explicit Traversal(Space space) : space_(std::move(space)), combinations_(space_.combinations()) {}

  std::vector<Config> propose(int count) final {
    std::vector<Config> batch;
    while (std::ssize(batch) < count && step_ < combinations_) {
      const auto config = space_.at(index_at(step_++, combinations_));
      if (config && !observed_.contains(*config)) batch.push_back(*config);
    }
    return batch;
  }

  void observe(const Config& config, std::optional<double> /*time_us*/) final { observed_.insert(config); }

 private:
  /// Called with each step from 0 to `combinations` - 1 in turn; gives each index once.
  virtual std::uint64_t index_at(std::uint64_t step, std::uint64_t combinations) = 0;

  Space space_;
  std::uint64_t combinations_;
  std::uint64_t step_ = 0;
  std::set<Config> observed_;
};

}  // namespace qtune
