#include "search/strategies/pool.h"

#include <algorithm>
#include <cstdlib>

namespace qtune {
namespace {

constexpr int kNeighboursPerStride = 48;

}  // namespace

Config Pool::config_of(const Ranks& ranks) const {
  Config config;
  for (std::size_t i = 0; const Knob& knob : space_.knobs()) config[knob.name] = knob.values[ranks[i++]];
  return config;
}

std::optional<int> Pool::find(const Ranks& ranks) {
  if (const auto known = ids_.find(ranks); known != ids_.end()) return known->second;
  for (std::size_t i = 0; const Knob& knob : space_.knobs()) scratch_[knob.name] = knob.values[ranks[i++]];
  if (space_.why_invalid(scratch_)) return std::nullopt;
  entries_.push_back({ranks});
  ids_[ranks] = size() - 1;
  return size() - 1;
}

std::optional<int> Pool::find_nearest(const Config& config) {
  Ranks ranks;
  for (const auto& [name, values] : space_.knobs()) {
    const auto given = config.find(name);
    if (given == config.end() || values.empty()) return std::nullopt;
    const std::int64_t value = given->second;
    auto nearest = std::lower_bound(values.begin(), values.end() - 1, value);
    if (nearest != values.begin() && value - nearest[-1] < *nearest - value) --nearest;
    ranks.push_back(nearest - values.begin());
  }
  return find(ranks);
}

const std::vector<int>& Pool::neighbours(int id) {
  Entry& entry = entries_[id];
  if (entry.neighbours) return *entry.neighbours;
  int moves = 0;
  for (const Knob& knob : space_.knobs()) moves += static_cast<int>(knob.values.size()) - 1;
  const int stride = moves / kNeighboursPerStride + 1;
  std::vector<int> found;
  for (std::size_t knob = 0; knob < entry.ranks.size(); ++knob) {
    const int count = static_cast<int>(space_.knobs()[knob].values.size());
    Ranks moved = entry.ranks;
    for (int rank = 0; rank < count; ++rank) {
      const int distance = std::abs(rank - static_cast<int>(entry.ranks[knob]));
      if (distance == 0 || (distance > 1 && distance % stride != 0)) continue;
      moved[knob] = rank;
      if (const auto neighbour = find(moved)) found.push_back(*neighbour);
    }
  }
  return entry.neighbours.emplace(std::move(found));
}

void Pool::mutate(Ranks& ranks, std::mt19937_64& engine) const {
  if (ranks.empty()) return;
  const std::size_t knob = engine() % ranks.size();
  const std::size_t count = space_.knobs()[knob].values.size();
  const std::size_t adjacent = engine() % 2 == 0 ? 1 : count - 1;
  const std::size_t step = engine() % 3 == 0 ? engine() % count : adjacent;
  ranks[knob] = (ranks[knob] + step) % count;
}

}  // namespace qtune
