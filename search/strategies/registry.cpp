#include <algorithm>
#include <array>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "search/strategies/strategy.h"

namespace qtune {

using MakeStrategy = std::unique_ptr<Strategy>(Space space, std::uint64_t seed, Hints&& hints);
MakeStrategy make_bayes, make_genetic, make_grid, make_random, make_xgboost;

namespace {

struct Entry {
  std::string_view name;
  MakeStrategy* make;  // null if this build lacks the strategy's library
};

constexpr std::array kStrategies{
    Entry{"bayes", make_bayes},
#ifdef QTUNE_XGBOOST
    Entry{"xgboost", make_xgboost},
#else
    Entry{"xgboost", nullptr},
#endif
    Entry{"genetic", make_genetic}, Entry{"random", make_random}, Entry{"grid", make_grid},
};

}  // namespace

std::vector<std::string> strategy_names() {
  std::vector<std::string> names;
  names.reserve(kStrategies.size());
  for (const auto& [name, make] : kStrategies) names.emplace_back(name);
  return names;
}

Rejection why_unavailable(const std::string& name) {
  const auto* const entry = std::ranges::find(kStrategies, name, &Entry::name);
  if (entry == kStrategies.end()) return "there is no strategy '" + name + "'; tune run --help lists them";
  if (entry->make != nullptr) return std::nullopt;
  return "this qtune was built without " + name + "; choose another --strategy, or install lib" + name +
         " and build qtune again";
}

std::unique_ptr<Strategy> make_strategy(const std::string& name, Space space, std::uint64_t seed, Hints hints) {
  if (const Rejection reason = why_unavailable(name)) throw std::invalid_argument(*reason);
  return std::ranges::find(kStrategies, name, &Entry::name)->make(std::move(space), seed, std::move(hints));
}

}  // namespace qtune
