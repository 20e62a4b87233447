#pragma once

#include <unordered_set>

#include "search/strategies/pool.h"
#include "search/strategies/trials.h"

namespace qtune {

/// A strategy that learns from results. A subclass chooses one config at a time, and this class tracks the results.
class Learner : public Strategy {
 public:
  Learner(Space space, std::uint64_t seed) : pool_(std::move(space)), engine_(seed) {}

  std::vector<Config> propose(int count) final;
  void observe(const Config& config, std::optional<double> time_us) final;

 protected:
  /// Whether the config has been proposed or observed.
  bool is_taken(int id) const { return taken_.contains(id); }

  /// In order of arrival.
  const std::vector<Trial>& trials() const { return trials_; }

  /// Proposed and not yet observed.
  const std::vector<int>& pending() const { return pending_; }

  /// How many configs came before the one that is being chosen.
  std::size_t turn() const { return trials_.size() + pending_.size(); }

  /// The fastest configs, fastest first.
  std::vector<int> leaders(std::size_t count) const;

  Pool& pool() { return pool_; }
  std::mt19937_64& engine() { return engine_; }
  std::uint64_t random_below(std::uint64_t bound) { return engine_() % bound; }

 private:
  /// One of the pool's configs that is not taken, or nothing for a random one.
  virtual std::optional<int> choose() = 0;

  std::optional<int> any_not_taken();

  Pool pool_;
  std::mt19937_64 engine_;
  std::vector<Trial> trials_;
  std::vector<int> pending_;
  std::unordered_set<int> taken_;
  std::unique_ptr<Strategy> random_;
};

}  // namespace qtune
