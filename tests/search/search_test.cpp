#include <gmock/gmock.h>

#include <set>

#include "search/strategies/strategy.h"

namespace qtune {
namespace {

using testing::HasSubstr;
using testing::Optional;

/// 11 of its 15 combinations are valid.
Space small_space() {
  return {{{"x", {1, 2, 3}}, {"y", {1, 2, 3, 4, 5}}}, [](const Config& config) -> Rejection {
            if (config.at("x") * config.at("y") > 8) return "too large";
            return std::nullopt;
          }};
}

TEST(Space, GivesTheReasonForAnyConfig) {
  const Space space = small_space();
  EXPECT_EQ(space.count_valid(), 11);
  EXPECT_EQ(space.why_invalid({{"x", 2}, {"y", 4}}), std::nullopt);
  EXPECT_EQ(space.why_invalid({{"x", 3}, {"y", 4}}), "too large");
  EXPECT_EQ(space.why_invalid({{"x", -1}, {"y", 4}}), "x cannot be -1");
  EXPECT_THAT(space.why_invalid({{"x", 1}}), Optional(HasSubstr("'y' has no value")));
  EXPECT_THAT(space.why_invalid({{"x", 1}, {"y", 1}, {"tile_c", 4}}), Optional(HasSubstr("no knob 'tile_c'")));
}

TEST(Strategies, ProposeEachValidConfigOnceLessThoseObserved) {
  const Config known{{"x", 2}, {"y", 3}};
  for (const std::string& name : strategy_names()) {
    for (int seed = 0; seed < 20; ++seed) {
      const auto strategy = make_strategy(name, small_space(), seed);
      strategy->observe(known, 1.0);
      std::set<Config> seen{known};
      for (const int expected : {4, 4, 2, 0}) {
        const std::vector<Config> batch = strategy->propose(4);
        EXPECT_EQ(batch.size(), expected) << name;
        for (const Config& config : batch) {
          EXPECT_TRUE(seen.insert(config).second) << name;
          EXPECT_EQ(small_space().why_invalid(config), std::nullopt) << name;
          strategy->observe(config, std::nullopt);
        }
      }
    }
  }
}

TEST(Strategies, RandomIsSeededAndUniform) {
  const auto first_three = [](int seed) { return make_strategy("random", small_space(), seed)->propose(3); };
  EXPECT_EQ(first_three(7), first_three(7));
  std::map<Config, int> third;
  for (int seed = 0; seed < 2200; ++seed) ++third[first_three(seed).back()];
  EXPECT_EQ(third.size(), 11);
  for (const auto& [config, count] : third) EXPECT_NEAR(count, 200, 50) << to_string(config);
}

TEST(Strategies, CopeWithASpaceTooLargeToList) {
  std::vector<Knob> knobs(18, {"", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}});
  for (std::size_t i = 0; i < knobs.size(); ++i) knobs[i].name = std::to_string(i);
  const Space space(knobs, [](const Config&) { return Rejection(); });
  for (const std::string& name : strategy_names()) EXPECT_EQ(make_strategy(name, space, 0)->propose(100).size(), 100);
}

}  // namespace
}  // namespace qtune
