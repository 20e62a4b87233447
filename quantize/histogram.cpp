#include "quantize/histogram.h"

#include <cfloat>
#include <numeric>

namespace qtune::quantize {
namespace {

constexpr std::size_t kLevels = 128;  // of one sign

/// Kullback and Leibler's, between the first `kept` bins with the rest clipped into their last, and those bins as
/// kLevels levels would hold them.
double divergence(const std::vector<double>& bins, std::size_t kept) {
  const auto sum = [&](std::size_t begin, std::size_t end) {
    return std::accumulate(bins.data() + begin, bins.data() + end, 0.0);
  };
  const double inside = sum(0, kept);
  const double clipped = sum(kept, bins.size());
  double total = 0;
  for (std::size_t level = 0; level < kLevels; ++level) {
    const std::size_t begin = level * kept / kLevels;
    const std::size_t end = (level + 1) * kept / kLevels;
    const auto count = [&](std::size_t bin) { return bins[bin] + (bin + 1 == kept ? clipped : 0); };
    double used = 0;
    for (std::size_t bin = begin; bin < end; ++bin) used += count(bin) > 0 ? 1 : 0;
    const double held = std::max(sum(begin, end), 0.5) / used / std::max(inside, 1.0);
    for (std::size_t bin = begin; bin < end; ++bin) {
      const double share = count(bin) / (inside + clipped);
      if (share > 0) total += share * std::log(share / held);
    }
  }
  return total;
}

ValueGrid unsigned_grid(float lowest, float highest) {
  const float scale = std::max(highest / 255 - lowest / 255, kLeastScale);
  return {scale, static_cast<int>(round_to_even(-lowest / scale)), /*is_signed=*/false};
}

}  // namespace

void Histogram::add(std::span<const float> values) {
  float least = 0;
  float most = 0;
  for (const float value : values) {
    least = std::min(least, value);
    most = std::max(most, value);
  }
  if (least <= least_) times_least_ = least == least_ ? times_least_ + 1 : 1;
  if (most >= most_) times_most_ = most == most_ ? times_most_ + 1 : 1;
  least_ = std::min(least_, least);
  most_ = std::max(most_, most);
  for (; largest() / width_ >= kBins; width_ *= 2) {
    for (auto& bins : counts_) {
      for (std::size_t bin = 0; bin < kBins; ++bin) bins[bin] = 2 * bin < kBins ? bins[2 * bin] + bins[2 * bin + 1] : 0;
    }
  }
  const float per_unit = 1 / width_;
  std::int64_t zeros = 0;
  for (const float value : values) {
    zeros += value == 0 ? 1 : 0;
    ++counts_[value < 0 ? 1 : 0][static_cast<int>(std::abs(value) * per_unit)];
  }
  counts_[0][0] -= zeros;
  zeros_ += zeros;
}

std::vector<double> Histogram::magnitudes() const {
  std::vector<double> bins(static_cast<std::size_t>(largest() / width_) + 1);
  for (std::size_t bin = 0; bin < bins.size(); ++bin)
    bins[bin] = static_cast<double>(counts_[0][bin] + counts_[1][bin]);
  return bins;
}

float Histogram::by_percentile(double percent) const {
  std::vector<double> bins = magnitudes();
  double spare = std::accumulate(bins.begin(), bins.end(), static_cast<double>(zeros_)) * (1 - percent / 100);
  for (; bins.size() > 1 && bins.back() <= spare; bins.pop_back()) spare -= bins.back();
  return std::min(largest(), static_cast<float>(bins.size()) * width_);
}

float Histogram::by_entropy() const {
  const std::vector<double> bins = magnitudes();
  std::pair best{HUGE_VAL, bins.size()};
  for (std::size_t kept = bins.size(); kept >= 2 * kLevels; kept -= 8)
    best = std::min(best, {divergence(bins, kept), kept});
  return std::min(largest(), static_cast<float>(best.second) * width_);
}

float Histogram::by_squared_error(bool asymmetric) const {
  std::pair best{HUGE_VAL, largest()};
  for (int step = 0; step < 128; ++step) {
    const float threshold = largest() * std::exp2(static_cast<float>(-step) / 24);
    best = std::min(best, {squared_error(grid(threshold, asymmetric)), threshold});
  }
  return best.second;
}

ValueGrid Histogram::grid(float threshold, bool asymmetric) const {
  if (largest() == 0) return {.is_signed = !asymmetric};
  if (!asymmetric) return {std::max(threshold / 127, kLeastScale)};
  return unsigned_grid(std::max(least_, -threshold), std::min(most_, threshold));
}

// Of n values' like, one in n passes the extreme seen, by a distance that falls off as exp(-d / tail). Room d then
// costs 2 tail^2 exp(-d / tail) / n in clipping, and (width + d)^2 / (12 * 255^2) in rounding. Their sum is least at
// this d.
ValueGrid Histogram::with_room_for_unseen(const ValueGrid& grid) const {
  const std::vector<double> bins = magnitudes();
  const double count = std::accumulate(bins.begin(), bins.end(), 0.0);
  const double width = 255.0 * grid.scale;
  const double tail = (static_cast<double>(most_) - least_) / (4 * std::log(count + 3));
  const double room = tail * std::log(12 * 255 * 255 * tail / (count * width));
  if (!(room > 0)) return grid;
  const auto widened = [&](float extreme, int times_reached, float end) {
    const bool is_clamp = extreme == 0 || times_reached > 1;  // as after a Relu or a Clip
    if (is_clamp) return end;
    return static_cast<float>(std::clamp<double>(extreme + std::copysign(room, extreme), -FLT_MAX, FLT_MAX));
  };
  const float lowest = widened(least_, times_least_, grid.lowest());
  const float highest = widened(most_, times_most_, grid.highest());
  if (lowest == grid.lowest() && highest == grid.highest()) return grid;
  if (grid.is_signed) return {std::max(std::max(-lowest, highest) / 127, kLeastScale)};
  return unsigned_grid(lowest, highest);
}

double Histogram::squared_error(const ValueGrid& grid) const {
  double sum = 0;
  for (std::size_t bin = 0; bin < kBins; ++bin) {
    for (const int negative : {0, 1}) {
      const float centre = (static_cast<float>(bin) + 0.5F) * (negative != 0 ? -width_ : width_);
      const double error = static_cast<double>(centre) - grid.nearest(centre);
      sum += static_cast<double>(counts_[negative][bin]) * error * error;
    }
  }
  return sum;
}

}  // namespace qtune::quantize
