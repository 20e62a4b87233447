#include "quantize/guard/guard.h"

#include <algorithm>
#include <numeric>

#include "base/format.h"

namespace qtune::quantize {
namespace {

constexpr std::size_t kRunsForRanking = 300;

/// Quantizes each site alone, on the samples that suffered most. The most harmful come first.
std::vector<std::pair<NodeId, Reading>> rank_by_harm(const Reference& reference, const Sites& sites,
                                                     const Writer& write, const Assessment& all_in_int8,
                                                     const Context& context) {
  std::vector<std::size_t> worst(reference.samples());
  std::iota(worst.begin(), worst.end(), 0);
  std::ranges::stable_sort(worst, std::greater(), [&](std::size_t position) { return all_in_int8.harms[position]; });
  worst.resize(std::clamp<std::size_t>(kRunsForRanking / sites.size(), 1, worst.size()));
  std::vector<std::pair<NodeId, Reading>> harms;
  for (const NodeId site : sites) {
    harms.emplace_back(site, reference.read(reference.measure(write({site}), worst, "")));
    context.progress("ranking the nodes by harm", harms.size(), sites.size());
  }
  std::ranges::stable_sort(harms, std::greater(), [](const auto& harm) { return harm.second.excess(); });
  return harms;
}

}  // namespace

Ruling enforce(Reference& reference, const Sites& sites, const Writer& write, const Context& context) {
  std::vector<std::size_t> all(reference.samples());
  std::iota(all.begin(), all.end(), 0);
  const Assessment all_in_int8 = reference.measure(write(sites), all, "checking");
  reference.weigh(all_in_int8);
  const Reading first = reference.read(all_in_int8);
  if (first.excess() <= 1 || sites.size() == 1) return {first, first, all_in_int8};

  const auto harms = rank_by_harm(reference, sites, write, all_in_int8, context);
  const auto ruling_without = [&](std::size_t count) {
    Ruling ruling{.first = first, .left_float = {harms.begin(), harms.begin() + static_cast<std::ptrdiff_t>(count)}};
    Sites kept = sites;
    for (const auto& [site, harm] : ruling.left_float) kept.erase(site);
    ruling.assessment = reference.measure(write(kept), all, text::format("checking with {} in float", count));
    ruling.last = reference.read(ruling.assessment);
    return ruling;
  };

  // The count doubles until it is enough, and the gap to the last that was too few is then halved.
  std::size_t too_few = 0;
  Ruling ruling = ruling_without(1);
  while (ruling.last.excess() > 1 && ruling.left_float.size() + 1 < sites.size()) {
    too_few = ruling.left_float.size();
    ruling = ruling_without(std::min(2 * too_few, sites.size() - 1));
  }
  while (ruling.last.excess() <= 1 && ruling.left_float.size() - too_few > 1) {
    Ruling middle = ruling_without(std::midpoint(too_few, ruling.left_float.size()));
    if (middle.last.excess() <= 1) {
      ruling = std::move(middle);
    } else {
      too_few = middle.left_float.size();
    }
  }
  return ruling;
}

}  // namespace qtune::quantize
