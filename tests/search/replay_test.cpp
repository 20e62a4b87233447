#include "search/strategies/replay.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "runtime/files.h"
#include "tests/search/available.h"
#include "tests/support/command.h"

namespace qtune {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Replay : public testing::Test {
 protected:
  std::string write(const std::string& name, std::string_view text) const {
    write_file(folder_.path() / name, text);
    return folder_.path() / name;
  }
  Recording read(std::string_view text) const { return read_recordings({write("a.csv", text)}).front(); }
  test::Finished tune(test::Words arguments) const {
    arguments.insert(arguments.begin(), {QTUNE_TUNE, "replay"});
    return test::Command(arguments, folder_.path(), {}).finish();
  }

 private:
  TemporaryFolder folder_;
};

/// 200 of 100^12 combinations. One in five fails.
Recording sparse_recording(std::uint32_t seed) {
  std::mt19937 engine(seed);
  Recording recording(200);
  for (auto& [config, time] : recording) {
    for (const char name : std::string("abcdefghijkl")) config[{name}] = static_cast<int>(engine() % 100) - 10;
    if (engine() % 5 != 0) time = static_cast<double>(1 + engine() % 4000) / 8;
  }
  return recording;
}

TEST_F(Replay, ReadsWhatItWrites) {
  EXPECT_EQ(read(to_csv(sparse_recording(1))), sparse_recording(1));
  const Recording odd{{{{"a,\"b\"\nc", -1}, {"z", 2}}, 1e-5}};
  EXPECT_EQ(read(to_csv(odd)), odd);
  EXPECT_EQ(to_csv({{{{"x", 1}}, 0.5}, {{{"y", 2}}, std::nullopt}}), "x,y,time_ms\n1,,0.5\n,2,\n");
}

TEST_F(Replay, ReadsFilesAsPeopleSaveThem) {
  const Recording expected{{{{"x", 8}}, 0.5}, {{{"x", 16}}, std::nullopt}};
  for (const char* text : {"x,time_ms\n8,0.5\n16,", "\xEF\xBB\xBFx,time_ms\r\n8,5e-1\r\n16,\r\n,\r\n\r\n",
                           "time_ms, x\r\"0.5\", 8.0\r , \"16\"\r"}) {
    EXPECT_EQ(read(text), expected) << text;
  }
}

TEST_F(Replay, RanksValuesThatAreNoIntegersAlikeInAllFiles) {
  const auto files = read_recordings({write("a.csv", "x,kind,time_ms\n10,tall,1\n0.5,flat,1\n"),
                                      write("b.csv", "kind,x,time_ms\nsquare,2,1\ntall,10.0,1\n")});
  EXPECT_EQ(to_csv(files[0]), "kind,x,time_ms\n2,2,1\n0,0,1\n");
  EXPECT_EQ(to_csv(files[1]), "kind,x,time_ms\n1,1,1\n2,2,1\n");
  EXPECT_EQ(to_csv(read("x,time_ms\n16 kB,1\n8 kB,2\n")), "x,time_ms\n1,1\n0,2\n");
}

TEST_F(Replay, NamesTheFaultOfABadFile) {
  const std::vector<std::pair<std::string, std::string>> cases{{"", "no data"},
                                                               {"x;time_ms\n1;2\n", "no column time_ms"},
                                                               {"time_ms\n1\n", "0 knob columns"},
                                                               {"x,x,time_ms\n1,2,3\n", "named 'x'"},
                                                               {",x,time_ms\n0,1,2\n", "no name"},
                                                               {"x,time_ms\n\n1,2\n3\n", "line 4 has 1 cells"},
                                                               {"x,time_ms\n1,0\n", "line 2 has the time '0'"},
                                                               {"x,time_ms\n1,nan\n", "the time 'nan'"},
                                                               {"x,time_ms\n1,\"1,5\"\n", "the time '1,5'"},
                                                               {"x,time_ms\n\"1,2\n", "line 2 opens a quote"},
                                                               {std::string("x\0,\0", 4), "UTF-8"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { read(bad.first); }, ThrowsMessage<std::invalid_argument>(HasSubstr(bad.second)));
  }
  EXPECT_THAT([] { read_recordings({"/dev/zero"}); }, ThrowsMessage<std::invalid_argument>(HasSubstr("64 MiB")));
}

TEST_F(Replay, MeasuresEachRowOnceHoweverSparseTheSpace) {
  for (const std::string& name : test::available()) {
    const auto rows = replay(sparse_recording(2), {.strategy = name, .trials = 1000, .batch = 7});
    EXPECT_EQ(rows.size(), 200) << name;
    EXPECT_EQ(std::set(rows.begin(), rows.end()).size(), 200) << name;
  }
}

TEST_F(Replay, AStrategySeesOnlyTheTimesThatItMeasures) {
  for (const std::string& name : test::available()) {
    Recording recording = sparse_recording(3);
    const ReplayOptions options{.strategy = name, .seed = 5, .trials = 40};
    const std::vector<std::size_t> rows = replay(recording, options);
    for (std::size_t row = 0; row < recording.size(); ++row) {
      if (std::ranges::count(rows, row) == 0) recording[row].time = 1e-3;
    }
    EXPECT_EQ(replay(recording, options), rows) << name;
  }
}

TEST_F(Replay, StopsWithinAFactorOfTheBest) {
  const Recording recording = read("x,time_ms\n4,1\n2,9\n1,\n3,1.04\n2,3\n");
  EXPECT_THAT(replay(recording, {.strategy = "grid", .trials = 9, .stop_within = 1.05}), ElementsAre(2, 4, 3));
  EXPECT_THAT(replay(recording, {.strategy = "grid", .trials = 9, .stop_within = 1.0}), ElementsAre(2, 4, 3, 0));
  EXPECT_THAT(replay(recording, {.strategy = "grid", .trials = 2, .batch = 8}), ElementsAre(2, 4));
}

TEST_F(Replay, TheCommandTakesAPriorAndReportsBadInput) {
  write("space.csv", to_csv(sparse_recording(4)));
  const test::Finished own = tune({"space.csv", "--prior", "space.csv", "--stop-within", "1", "--json"});
  EXPECT_EQ(own.status, 0) << own.err;
  EXPECT_THAT(own.out, testing::ContainsRegex(R"("rows": ?\[\s*[0-9]+\s*\])"));
  EXPECT_THAT(tune({"space.csv", "--strategy", "grid"}).out, HasSubstr("1.000x"));

  write("other.csv", "x,time_ms\n1,1\n");
  const std::vector<std::pair<test::Words, std::string>> cases{
      {{"missing.csv"}, "'missing.csv': it cannot be read"},
      {{"space.csv", "--prior", "other.csv"}, "'other.csv': it lacks the column 'a'"},
      {{"space.csv", "--stop-within", "0.05"}, "--stop-within"}};
  for (const auto& [arguments, cause] : cases) {
    const test::Finished finished = tune(arguments);
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace qtune
