#include "quantize/guard/parts.h"

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <numeric>

namespace qtune::quantize {
namespace {

constexpr float kLeastMask = 64;
constexpr int kOctavesBelowMask = 3;  // that hold no value

/// A channel that is so many times smaller than its group's largest begins a new group.
constexpr double kGroupWidth = 5;

/// A channel of fewer values may be small by chance.
constexpr double kLeastValues = 8;

/// Among more channels than this, a few stragglers make no group: one for each so many is needed.
constexpr std::size_t kFewChannels = 32;

int exponent_of(float value) { return static_cast<int>(std::bit_cast<std::uint32_t>(value) >> 23 & 0xff); }

/// A rectified channel is small because it is rarely on, and its errors are as large as its neighbours'.
bool has_size(const PairSums& channel) { return channel.count >= kLeastValues && 2 * channel.zeros < channel.count; }

}  // namespace

float mask_level(std::span<const float> values) {
  const bool is_constant = values.size() > 1 && std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
  if (is_constant) return kLeastMask;
  std::array<bool, 256> is_used{};
  for (const float value : values) is_used[exponent_of(value)] = true;
  int below = 0;  // the exponent of zero, which stands for none
  for (int exponent = 1; exponent < std::ssize(is_used); ++exponent) {
    if (!is_used[exponent]) continue;
    if (below != 0 && exponent >= exponent_of(kLeastMask) && exponent - below > kOctavesBelowMask)
      return std::bit_cast<float>(static_cast<std::uint32_t>(exponent) << 23);
    below = exponent;
  }
  return HUGE_VALF;
}

std::vector<std::vector<std::size_t>> group_by_size(const std::vector<PairSums>& channels) {
  PairSums all;
  std::vector<std::size_t> order;
  std::vector<std::size_t> sizeless;
  for (std::size_t c = 0; c < channels.size(); ++c) {
    all += channels[c];
    (has_size(channels[c]) ? order : sizeless).push_back(c);
  }
  // An unlikely class's probability matters as little as its size says.
  const double mean_row_sum = all.sum / all.count * static_cast<double>(channels.size());
  if (all.negatives == 0 && std::abs(mean_row_sum - 1) < 1e-3) return {};

  // Many rectified features or scores trail off towards zero. Only a gap between two sizes parts those.
  const bool needs_gap = all.negatives == 0 && channels.size() > kFewChannels;
  const auto size_of = [&](std::size_t c) { return channels[c].magnitude(); };
  std::ranges::stable_sort(order, std::greater(), size_of);
  std::vector<std::vector<std::size_t>> groups;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const bool has_enough_left = (order.size() - i) * kFewChannels >= channels.size();
    const auto is_far_below = [&](std::size_t other) { return size_of(order[i]) * kGroupWidth < size_of(other); };
    if (groups.empty() || (has_enough_left && is_far_below(needs_gap ? groups.back().back() : groups.back().front())))
      groups.emplace_back();
    groups.back().push_back(order[i]);
  }
  if (groups.size() < 2) return {};
  groups.front().insert(groups.front().end(), sizeless.begin(), sizeless.end());
  for (std::vector<std::size_t>& group : groups) std::ranges::sort(group);
  return groups;
}

}  // namespace qtune::quantize
