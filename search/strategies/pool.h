#pragma once

#include <deque>
#include <random>
#include <unordered_map>

#include "search/strategies/strategy.h"

namespace qtune {

/// The valid configs that a search has come across, numbered from 0. The rest of the space is never listed.
class Pool {
 public:
  /// For each knob, the index of its value.
  using Ranks = std::u32string;  // a string, because the standard library hashes those

  explicit Pool(Space space) : space_(std::move(space)) {}

  const Space& space() const { return space_; }
  int size() const { return static_cast<int>(entries_.size()); }
  const Ranks& ranks(int id) const { return entries_[id].ranks; }
  Config config(int id) const { return config_of(ranks(id)); }

  /// The config's number, which is assigned on first sight. Nothing if the config is invalid.
  std::optional<int> find(const Ranks& ranks);

  /// Takes each knob's nearest value, so the config may be another space's.
  std::optional<int> find_nearest(const Config& config);

  /// The valid configs that differ in one knob. If there are very many, only adjacent values and values at a stride
  /// count.
  const std::vector<int>& neighbours(int id);

  /// Gives one knob another value, most often an adjacent one.
  void mutate(Ranks& ranks, std::mt19937_64& engine) const;

 private:
  struct Entry {
    Ranks ranks;
    std::optional<std::vector<int>> neighbours;
  };

  Config config_of(const Ranks& ranks) const;

  Space space_;
  std::deque<Entry> entries_;
  std::unordered_map<Ranks, int> ids_;
  Config scratch_;  // reused by `find`: building a Config costs more than checking it
};

}  // namespace qtune
