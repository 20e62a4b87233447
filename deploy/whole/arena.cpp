// Greedy by size (Pisarchyk and Lee, 2020): the largest buffer goes first, and each takes the lowest gap among those
// that are alive with it.
#include "deploy/whole/arena.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/expr.h"

namespace qtune::whole {
namespace {

using Positions = std::vector<std::size_t>;

Positions sorted_positions(std::size_t count, const auto& key) {
  Positions positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, {}, key);
  return positions;
}

/// For each buffer, those that are alive with it and come before it in `order`. One sweep over the calls finds them.
std::vector<Positions> earlier_rivals(std::span<const Lifetime> buffers, const Positions& order) {
  Positions turn(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) turn[order[i]] = i;

  std::vector<Positions> rivals(buffers.size());
  Positions alive;
  for (const std::size_t born : sorted_positions(buffers.size(), [&](auto i) { return buffers[i].first_call; })) {
    if (buffers[born].bytes == 0) continue;
    std::erase_if(alive, [&](std::size_t other) { return buffers[other].last_call < buffers[born].first_call; });
    for (const std::size_t other : alive) {
      if (turn[other] < turn[born]) {
        rivals[born].push_back(other);
      } else {
        rivals[other].push_back(born);
      }
    }
    alive.push_back(born);
  }
  return rivals;
}

}  // namespace

ArenaPlan plan_arena(std::span<const Lifetime> buffers, std::int64_t alignment) {
  const auto room_of = [&](std::size_t buffer) { return round_up(buffers[buffer].bytes, alignment); };
  const Positions order = sorted_positions(buffers.size(), [&](std::size_t buffer) { return -room_of(buffer); });
  std::vector<Positions> rivals = earlier_rivals(buffers, order);

  ArenaPlan plan{.offsets = std::vector<std::int64_t>(buffers.size())};
  for (const std::size_t buffer : order) {
    std::ranges::sort(rivals[buffer], {}, [&](std::size_t rival) { return plan.offsets[rival]; });
    std::int64_t offset = 0;
    for (const std::size_t rival : rivals[buffer]) {
      if (offset + room_of(buffer) <= plan.offsets[rival]) break;
      offset = std::max(offset, plan.offsets[rival] + room_of(rival));
    }
    plan.offsets[buffer] = offset;
    plan.bytes = std::max(plan.bytes, offset + room_of(buffer));
  }
  return plan;
}

}  // namespace qtune::whole
