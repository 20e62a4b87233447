#include "dashboard/knobs.h"

#include <gtest/gtest.h>

#include <random>

namespace qtune::dashboard {
namespace {

TEST(Knobs, OneThatSetsTheTimeMattersAndOneWithManyValuesDoesNot) {
  std::mt19937 random(0);
  std::vector<Measurement> rows;
  for (int i = 0; i < 200; ++i) {
    const Config config{{"cause", 1 + i % 2}, {"fixed", 1}, {"idle", i / 2 % 50}};
    rows.push_back({.schedule = {"t", config},
                    .outcome = {.time_us = config.at("cause") * (100.0 + static_cast<double>(random() % 9))}});
  }
  rows.push_back({.schedule = {"other", {{"cause", 1}}}, .outcome = {.time_us = 1}});
  const std::vector<KnobEffect> effects = knob_effects(rows, "t");
  ASSERT_EQ(effects.size(), 2);
  EXPECT_EQ(effects[0].knob, "cause");
  EXPECT_GT(effects[0].importance, 0.98);
  EXPECT_EQ(effects[0].levels[0].best_us, 100);
  EXPECT_NEAR(effects[0].levels[1].median_us, 208, 2);
  EXPECT_EQ(effects[1].importance, 0);
}

}  // namespace
}  // namespace qtune::dashboard
