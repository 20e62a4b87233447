// Lookups, held against reading everything.
#include "db/nearest.h"

#include <gmock/gmock.h>

#include <random>

#include "db/best.h"
#include "db/lookup.h"
#include "tasks/key.h"
#include "tasks/operators/product.h"
#include "tests/db/records.h"

namespace qtune::test {
namespace {

using testing::EndsWith;

Schedule in_two_launches(Schedule schedule) {
  schedule.config.at("launches") = 2;
  return schedule;
}

class Lookup : public testing::Test {
 protected:
  void add(const std::string& key, const Device& device, const std::vector<Measurement>& finalists) {
    const Workload workload = parse_key(key);
    history.add_final(history.add_run({.device = device, .tasks = {{workload}}}), workload, finalists);
  }

  void add_default(const std::string& key, const Device& device = kT4) {
    Measurement row = timed(1, 5);
    row.schedule = built_in_registry().default_schedule(parse_key(key), device);
    add(key, device, {row});
  }

  Answer ask(const std::string& key, const Device& device = kT4) const {
    return lookup(history, parse_key(key), device, kCompiler);
  }

  History history = History::temporary(built_in_registry());
};

TEST_F(Lookup, BorrowsFromTheClosestShapeAndThenFromAnotherCard) {
  add("dense:m=128,n=768,k=768", parse_device("l4"), {timed(3, 5)});
  EXPECT_THAT(ask("dense:m=128,n=768,k=768"), testing::FieldsAre(Source::nearest, EndsWith("'NVIDIA L4/sm_89/58sm'"),
                                                                 in_two_launches(split(3)), std::nullopt, ""));
  add("dense:m=384,n=768,k=768", kT4, {timed(2, 5)});
  EXPECT_EQ(ask("dense:m=128,n=768,k=768").schedule, split(2));
  add("dense:m=128,n=768,k=768,out=s8", kT4, {timed(6, 5)});
  EXPECT_EQ(ask("dense:m=128,n=768,k=768").schedule, split(6));
  EXPECT_EQ(ask("dense:m=100000,n=768,k=768").source, Source::untuned);
}

TEST_F(Lookup, LendsSplitKInOneLaunchOnlyToTheDeviceThatCheckedIt) {
  ASSERT_EQ(split(3).config.at("launches"), 1);
  add("dense:m=128,n=768,k=768", kT4, {timed(3, 5)});
  EXPECT_EQ(ask("dense:m=120,n=768,k=768").schedule, split(3));
  for (const char* other : {"GRID T4-16Q/sm_75/40sm", "l4"}) {
    EXPECT_EQ(ask("dense:m=128,n=768,k=768", parse_device(other)).schedule, in_two_launches(split(3))) << other;
  }
}

TEST_F(Lookup, PassesOverAConfigThatLacksAKnobAndSaysSo) {
  Measurement row = timed(2, 5);
  row.schedule.config.erase("launches");
  add("dense:m=128,n=768,k=768", kT4, {row});
  EXPECT_THAT(
      ask("dense:m=128,n=768,k=768"),
      testing::FieldsAre(Source::untuned, EndsWith("the knob 'launches' has no value"), split(1), std::nullopt, ""));
  EXPECT_EQ(ask("dense:m=120,n=768,k=768").source, Source::untuned);
}

TEST_F(Lookup, NeverBorrowsWhatIsInvalidHereOrFailedHere) {
  add("dense:m=128,n=768,k=768", kT4, {timed(6, 5)});
  EXPECT_EQ(ask("dense:m=128,n=768,k=128").source, Source::untuned);
  EXPECT_EQ(ask("dense:m=120,n=768,k=768").source, Source::nearest);
  add("dense:m=120,n=768,k=768", kT4, {failed(6, Status::wrong)});
  EXPECT_THAT(ask("dense:m=120,n=768,k=768").reason, EndsWith("the first with status wrong"));
}

TEST_F(Lookup, NeverCrossesLayoutsTargetsOrFromTheVirtualCard) {
  const std::string conv = "conv2d:size=14x14,channels=64,filters=64,kernel=3x3";
  add_default(conv + ",layout=nchw4c");
  EXPECT_EQ(ask(conv).reason, "never tuned in the layout nhwc, only in nchw4c");
  add_default("dense:m=64,n=64,k=64", parse_device("Virtual T4/sm_75/40sm"));
  add_default("dense:m=64,n=64,k=64", parse_device("Some CPU/avx2/4t"));
  EXPECT_EQ(ask("dense:m=64,n=64,k=64").source, Source::untuned);
  EXPECT_EQ(ask("dense:m=64,n=64,k=64", parse_device("Some CPU/avx2/8t")).source, Source::nearest);
}

TEST_F(Lookup, FindsTheNeighbourThatAFullScanDoes) {
  std::mt19937 random(1);
  const auto any_workload = [&] {
    const auto size = [&] { return static_cast<std::int64_t>((256 + random() % 2 * 128) << random() % 5); };
    return workload_of({.shape = Dense{size() / 8, size(), size()}, .out = random() % 2 == 0 ? Type::s8 : Type::s32});
  };
  const std::array devices{kT4, parse_device("Tesla T4/sm_75/20sm"), parse_device("a100")};
  std::vector<Neighbour> all;
  for (int round = 0; round < 200; ++round) {
    const Workload asked = any_workload();
    const Device& device = devices.at(random() % 3);
    const auto distance = [&](const Neighbour& other) {
      return distance_between(asked, other.workload) + distance_between(device, other.device);
    };
    double least = 1000;
    for (const Neighbour& other : all) {
      if (distance_between(asked, other.workload) > 4.5 ||
          built_in_registry().why_invalid(asked, device, other.schedule))
        continue;
      least = std::min(least, distance(other));
    }
    const std::optional<Neighbour> found = nearest(history, asked, device, kCompiler, {});
    EXPECT_NEAR(found ? distance(*found) : 1000, least, 1e-9) << key_of(asked);
    add_default(key_of(asked), device);
    all.push_back({asked, device, built_in_registry().default_schedule(asked, device)});
  }
}

TEST_F(Lookup, GivesTheBestOfAllRowsThoughItReadsFew) {
  std::mt19937 random(1);
  const auto any_row = [&] {
    const int split_k = random() % 12 == 0 ? 1000 : std::array{1, 2, 3, 6}.at(random() % 4);
    Measurement row = random() % 12 != 0 ? timed(split_k, static_cast<double>(1 + random() % 6))
                                         : failed(split_k, random() % 2 == 0 ? Status::wrong : Status::timeout);
    if (random() % 4 == 0) row.template_version = "0-old";
    return row;
  };
  for (int round = 0; round < 150; ++round) {
    history = History::temporary(built_in_registry());
    const RunId run = history.add_run({.device = kT4, .tasks = {{kWorkload}}});
    for (int step = 0; step < 8; ++step) {
      const auto kind = random() % (round % 2 == 0 ? 6 : 1);
      if (kind == 0) history.add_final(run, kWorkload, {any_row(), any_row(), any_row()});
      if (kind == 1) history.add_drift_check(run, kWorkload, any_row());
      if (kind > 1) history.add_trial(run, kWorkload, any_row());
      const std::optional<Best> best =
          best_of(history.measurements(kWorkload, kT4), {built_in_registry(), kWorkload, kT4, kCompiler});
      const Answer answer = lookup(history, kWorkload, kT4, kCompiler);
      ASSERT_EQ(answer.source == Source::untuned, !best) << answer.reason;
      ASSERT_EQ(answer.schedule, best ? best->measurement.schedule : split(1));
    }
  }
}

}  // namespace
}  // namespace qtune::test
