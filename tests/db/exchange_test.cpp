// Views, merging and exports, against the lookup's own idea of the best.
#include "db/exchange/exchange.h"

#include <gmock/gmock.h>

#include <sstream>

#include "db/audit.h"
#include "db/best.h"
#include "runtime/files.h"
#include "tasks/key.h"
#include "tests/db/random_history.h"

namespace qtune::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<History> random_histories(int count, std::uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<History> histories;
  while (std::ssize(histories) < count) {
    histories.push_back(History::temporary(built_in_registry()));
    for (int run = 0; run < 2; ++run) add_random_run(histories.back(), random);
  }
  return histories;
}

std::string exported(const History& history, bool only_best = false) {
  std::ostringstream out;
  export_history(history, only_best, out);
  return out.str();
}

Intake import_text(History& history, const std::string& text) {
  const TemporaryFolder folder;
  write_file(folder.path() / "export", text);
  return import_history(history, folder.path() / "export");
}

std::vector<std::string> winners(const History& history) {
  std::vector<std::string> uids;
  for (const Task& task : kTwoTasks) {
    const auto best =
        best_of(history.measurements(task.workload, kT4), {built_in_registry(), task.workload, kT4, kCompiler});
    if (best) uids.push_back(best->measurement.uid);
  }
  std::ranges::sort(uids);
  return uids;
}

std::vector<std::string> column(const History& history, const std::string& sql) {
  std::vector<std::string> values;
  history.connection().run(sql, {}, [&](const sqlite::Row& row) { values.push_back(row.text(0)); });
  return values;
}

TEST(Views, NameTheWinnersThatALookupGives) {
  for (std::uint32_t seed = 0; seed < 300; ++seed) {
    const std::vector<History> one = random_histories(1, seed);
    ASSERT_EQ(column(one[0], "SELECT uid FROM best_records ORDER BY uid"), winners(one[0])) << exported(one[0]);
  }
}

TEST(Views, SumAModelAndFollowItsSearch) {
  History history = History::temporary(built_in_registry());
  const RunId run =
      history.add_run({.device = kT4, .tasks = kTwoTasks, .source = "m", .compiler = kCompiler, .label = "x"});
  for (const Measurement& trial : {timed(1, 10), failed(6, Status::crash), timed(2, 4), timed(3, 7)}) {
    history.add_trial(run, kWorkload, trial);
  }
  history.add_final(run, kWorkload, {timed(1, 10), timed(2, 5)});
  const auto rows = [&](const std::string& columns, const std::string& view) {
    return column(history, "SELECT concat_ws(' ', " + columns + ") FROM " + view);
  };
  using testing::ElementsAre;
  EXPECT_THAT(rows("model, tasks, tuned, stale, nodes, default_us, best_us", "model_coverage"),
              ElementsAre("m 2 1 0 3 20.0 10.0"));
  EXPECT_THAT(rows("trial, best_so_far_us", "convergence"), ElementsAre("1 10.0", "2 10.0", "3 4.0", "4 4.0"));
  EXPECT_THAT(rows("template, status, failures", "failure_causes"), ElementsAre("dense_mma crash 1"));
  EXPECT_THAT(rows("label, tasks, trials, failed", "run_summaries"), ElementsAre("x 2 4 1"));
  EXPECT_THAT(rows("key, compiler", "stale_records"), ElementsAre());
  history.add_run({.device = kT4, .tasks = kTwoTasks, .source = "m", .compiler = "new"});
  EXPECT_THAT(rows("compiler, current_compiler", "stale_records"), ElementsAre(kCompiler + " new"));
  EXPECT_THAT(rows("tuned, stale", "model_coverage"), ElementsAre("1 1"));
}

TEST(Views, ARunThatMixesSizesWithoutNamingThemHasNoTimeForAnInference) {
  History history = History::temporary(built_in_registry());
  const std::vector<Task> tasks{{kWorkload, 1, {"query"}}, {kTwoTasks[1].workload, 1, {"query"}}};
  history.add_trial(history.add_run({.device = kT4, .tasks = tasks}), kWorkload, timed(1, 10));
  EXPECT_THAT(column(history, "SELECT concat_ws(' ', sizes, tasks, tuned, only_default, best_us) FROM model_coverage"),
              testing::ElementsAre("several 2 1 1"));
}

TEST(Merge, GivesTheSameInAnyOrderAndAddsNothingTwice) {
  for (std::uint32_t seed = 0; seed < 30; ++seed) {
    std::vector<History> sources = random_histories(3, seed);
    History forward = History::temporary(built_in_registry());
    History backward = History::temporary(built_in_registry());
    const Intake first = merge(forward, sources);
    std::ranges::reverse(sources);
    merge(backward, sources);
    EXPECT_THAT(merge(backward, sources), testing::FieldsAre(0, first.added, testing::IsEmpty()));
    EXPECT_EQ(exported(forward), exported(backward));
    EXPECT_EQ(winners(forward), winners(backward));
  }
}

TEST(Merge, AddsAllOrNothing) {
  const std::vector<History> sources = random_histories(2, 1);
  sources[1].connection().script("PRAGMA user_version = 99");
  History history = History::temporary(built_in_registry());
  EXPECT_THAT([&] { merge(history, sources); }, ThrowsMessage<std::invalid_argument>(HasSubstr("upgrade qtune")));
  EXPECT_EQ(exported(history), exported(History::temporary(built_in_registry())));
}

TEST(Export, IsReadBackWithoutLossAndItsBestAloneGiveTheSameWinners) {
  for (std::uint32_t seed = 0; seed < 60; ++seed) {
    const std::vector<History> one = random_histories(1, seed);
    History whole = History::temporary(built_in_registry());
    History best = History::temporary(built_in_registry());
    import_text(whole, exported(one[0]));
    import_text(best, exported(one[0], /*only_best=*/true));
    EXPECT_EQ(exported(whole), exported(one[0]));
    EXPECT_EQ(winners(best), winners(one[0]));
  }
}

TEST(Export, HasEveryColumnOfEveryTable) {
  History history = History::temporary(built_in_registry());
  import_history(history, QTUNE_SOURCE_DIR "/tests/db/fixtures/export-v1.jsonl");
  import_history(history, QTUNE_SOURCE_DIR "/tests/db/fixtures/export-v2.jsonl");
  history.connection().script("UPDATE measurements SET worker = 'w'");
  const std::string text = exported(history);
  for (const std::string& name :
       column(history,
              "SELECT replace(c.name, '_id', '') FROM sqlite_master t, pragma_table_info(t.name) c "
              "WHERE t.type = 'table' AND t.name != 'format' AND c.name != 'id'")) {
    EXPECT_THAT(text, HasSubstr('"' + name + "\":"));
  }
}

TEST(Export, TheOrderOfAConfigsKeysDoesNotMatter) {
  const std::string original = read_file(QTUNE_SOURCE_DIR "/tests/db/fixtures/export-v1.jsonl");
  const std::string sorted = R"("group_n":1,"launches":1)";
  History history = History::temporary(built_in_registry());
  import_text(history,
              std::string(original).replace(original.find(sorted), sorted.size(), R"("launches":1,"group_n":1)"));
  EXPECT_EQ(exported(history), original);
}

TEST(Export, ABadLineIsNamedAndNothingIsImported) {
  const std::string good = exported(random_histories(1, 3)[0]);
  const std::string line = "line " + std::to_string(std::ranges::count(good, '\n') + 1);
  for (const std::string& bad : std::vector<std::string>{
           R"({"table":"tasks","key":"k","op":)", R"({"table":"tasks","key":"k","op":"dense","macs":"1"})",
           R"({"table":"tasks","key":"k","op":"dense"})",
           R"({"table":"tasks","key":"k","op":"dense","macs":1,"new":1})",
           R"({"table":"run_tasks","run":"none","task":"none","count":1,"nodes":[]})", R"({"table":"other"})",
           R"({"format":"qtune-history","version":3})", "<<<<<<< HEAD", std::string(100'000, '[')}) {
    History history = History::temporary(built_in_registry());
    EXPECT_THAT([&] { import_text(history, good + bad); }, ThrowsMessage<std::invalid_argument>(HasSubstr(line)))
        << bad;
    EXPECT_EQ(history.connection().integer("SELECT count(*) FROM runs"), 0);
  }
}

// The version 3 history is what tune run and tune db import wrote on the virtual T4, and export 1 is of that.
// Version 4 and export 2 are of a model that was tuned there at two sizes.
TEST(Fixtures, EveryVersionMergesAndHasTheViews) {
  const std::string folder = QTUNE_SOURCE_DIR "/tests/db/fixtures/";
  for (const char* name : {"history-v1.db", "history-v2.db", "history-v3.db", "history-v4.db"}) {
    const std::string before = read_file(folder + name);
    std::vector<History> old;
    old.push_back(History::read_as_current(folder + name, built_in_registry()));
    History history = History::temporary(built_in_registry());
    EXPECT_EQ(merge(history, old).added,
              old[0].connection().integer(
                  "SELECT count(*) FROM (SELECT uid FROM measurements UNION SELECT uid FROM peer_times)"));
    EXPECT_EQ(exported(history), exported(old[0]));
    EXPECT_THAT(column(old[0], "SELECT uid FROM best_records"), testing::Not(testing::IsEmpty()));
    EXPECT_THAT(damage_of(old[0]), testing::IsEmpty());
    EXPECT_EQ(read_file(folder + name), before);
  }
  for (const auto& [text, database] :
       {std::pair{"export-v1.jsonl", "history-v3.db"}, {"export-v2.jsonl", "history-v4.db"}}) {
    History history = History::temporary(built_in_registry());
    import_history(history, folder + text);
    EXPECT_EQ(exported(history), read_file(folder + text));
    EXPECT_EQ(exported(history), exported(History::read_as_current(folder + database, built_in_registry())));
  }
}

}  // namespace
}  // namespace qtune::test
