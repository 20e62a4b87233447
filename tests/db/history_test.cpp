#include "db/history.h"

#include <gmock/gmock.h>

#include "db/lookup.h"
#include "db/schema.h"
#include "runtime/files.h"
#include "tasks/key.h"
#include "tests/db/records.h"

namespace qtune::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

class HistoryFile : public testing::Test {
 protected:
  void tune(const std::vector<std::string>& nodes = {}) const {
    History history = History::write(path, built_in_registry());
    const RunId run = history.add_run({.device = kT4, .tasks = {{kWorkload, 2, nodes}}});
    history.add_trial(run, kWorkload, failed(3, Status::crash));
    history.add_final(run, kWorkload, {timed(1, 10), timed(2, 8)});
  }

  sqlite::Connection raw() const { return {path, sqlite::Connection::Access::create}; }

  Answer ask(const Device& device = kT4, const std::optional<std::string>& compiler = kCompiler) const {
    return lookup(History::read(path, built_in_registry()), kWorkload, device, compiler);
  }

  void expect_refused_and_unharmed(const std::string& cause) const {
    const std::string before = read_file(path);
    EXPECT_THAT([&] { ask(); }, ThrowsMessage<std::invalid_argument>(HasSubstr(cause)));
    EXPECT_THAT([&] { tune(); }, ThrowsMessage<std::invalid_argument>(HasSubstr(cause)));
    EXPECT_EQ(read_file(path), before);
  }

  TemporaryFolder folder;
  fs::path path = folder.path() / "file:it's a ?history.db";
};

TEST_F(HistoryFile, AnswersExactStaleOrDefaultWithTheReason) {
  tune();
  EXPECT_THAT(ask(), testing::FieldsAre(Source::exact, "", split(2), 8, ""));
  EXPECT_EQ(ask(kT4, std::nullopt).source, Source::exact);
  EXPECT_THAT(ask(kT4, "nvrtc 13.0"), testing::FieldsAre(Source::stale, HasSubstr("now nvrtc 13.0"), split(2), 8, ""));

  const Device other = parse_device("Virtual T4/sm_75/40sm");
  EXPECT_THAT(ask(other),
              testing::FieldsAre(Source::untuned, HasSubstr("only on 'Tesla T4"), split(1), std::nullopt, ""));

  raw().script("UPDATE measurements SET template_version = '0-old'");
  EXPECT_THAT(ask(), testing::FieldsAre(Source::stale, HasSubstr("version 0-old of dense_mma"), split(2), 8, ""));
}

TEST_F(HistoryFile, AnEditedConfigGivesTheDefault) {
  tune();
  const std::string original = read_file(path);
  for (const char* edit :
       {"config = json_set(config, '$.tile_m', 0)", "config = json_set(config, '$.tile_m', 4294967328)",
        "config = json_set(config, '$.tile_m', '32; asm()')", "config = json_set(config, '$.tile_c', 4)",
        "config = json_remove(config, '$.stages')", "config = 'x'", "config = '[1]'", "template = 'gone'",
        "template = 'dense_cpu'"}) {
    write_file(path, original);
    raw().script(std::string("UPDATE measurements SET ") + edit);
    EXPECT_THAT(ask(),
                testing::FieldsAre(Source::untuned, HasSubstr("no tuned config is valid"), split(1), std::nullopt, ""))
        << edit;
  }
}

TEST_F(HistoryFile, AnAbsurdTimeIsNoRecord) {
  tune();
  for (const char* time : {"0", "-1", "1e999", "'fast'"}) {
    raw().script(std::string("UPDATE measurements SET time_us = ") + time + " WHERE status = 'ok'");
    EXPECT_EQ(ask().source, Source::untuned) << time;
  }
}

TEST_F(HistoryFile, IsOneFileWithItsIdAndKeepsTextAsText) {
  tune({"'); DROP TABLE runs; --"});
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
  EXPECT_EQ(read_file(path).substr(68, 4), "qtun");
  EXPECT_EQ(raw().integer("SELECT journal_mode = 'delete' FROM pragma_journal_mode"), 1);
  EXPECT_EQ(raw().integer("SELECT count FROM run_tasks WHERE nodes ->> 0 = ?", {"'); DROP TABLE runs; --"}), 2);
  EXPECT_EQ(raw().integer("SELECT count(*) FROM measurements WHERE status = 'crash' AND time_us IS NULL"), 1);
}

TEST_F(HistoryFile, AReaderRollsBackWhatAKilledWriterLeft) {
  tune();
  const fs::path copy = folder.path() / "copy.db";
  const sqlite::Connection writer = raw();
  writer.script("PRAGMA cache_size = 1; BEGIN; DELETE FROM measurements; UPDATE runs SET source = zeroblob(1000000)");
  fs::copy_file(path, copy);
  fs::copy_file(path.string() + "-journal", copy.string() + "-journal");
  ASSERT_GT(file_size(copy), 500'000);  // the unfinished write has reached the file
  EXPECT_EQ(History::read(copy, built_in_registry()).measurements(kWorkload, kT4).size(), 3);
  EXPECT_FALSE(fs::exists(copy.string() + "-journal"));
}

TEST_F(HistoryFile, AnEmptyFileIsAnEmptyHistory) {
  write_file(path, "");
  EXPECT_EQ(ask().source, Source::untuned);
  tune();
  EXPECT_EQ(ask().source, Source::exact);
}

TEST_F(HistoryFile, RefusesOtherFiles) {
  write_file(path, std::string(2000, 'x'));
  expect_refused_and_unharmed("not a qtune history");
  fs::remove(path);
  raw().script("CREATE TABLE recipes (name)");
  expect_refused_and_unharmed("another program's database");
  fs::remove(path);
  tune();
  fs::resize_file(path, 5000);
  expect_refused_and_unharmed("is damaged");
}

TEST_F(HistoryFile, CodeInATablesPlaceIsDamage) {
  tune();
  const std::string original = read_file(path);
  const std::string endless = "WITH RECURSIVE r(oldest_reader) AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT * FROM r";
  for (const std::string& edit :
       std::vector<std::string>{"DROP TABLE format; CREATE VIEW FORMAT AS " + endless,
                                "DROP TABLE peer_times; CREATE VIEW peer_times AS " + endless,
                                "DROP TABLE format; CREATE VIRTUAL TABLE format USING fts5(oldest_reader)",
                                "ALTER TABLE runs ADD COLUMN large AS (zeroblob(1e9))"}) {
    write_file(path, original);
    raw().script(edit);
    expect_refused_and_unharmed("not a plain table");
  }
}

TEST_F(HistoryFile, ItsTriggersAndViewsRunOnlyInAQueryThatNamesThem) {
  tune();
  raw().script(
      "CREATE TRIGGER wipe AFTER INSERT ON runs BEGIN DELETE FROM measurements; END; CREATE VIEW mine AS SELECT 7;"
      "DROP VIEW best_records; CREATE VIEW best_records AS SELECT 99 AS time_us");
  tune();
  EXPECT_EQ(raw().integer("SELECT count(*) FROM measurements"), 6);
  const History history = History::read_as_current(path, built_in_registry());
  EXPECT_EQ(history.connection().integer("SELECT time_us FROM best_records"), 8);
  EXPECT_THROW(history.connection().run("SELECT * FROM mine"), std::invalid_argument);
  EXPECT_EQ(history.connection().query("SELECT * FROM mine").rows.size(), 1);
}

TEST_F(HistoryFile, ANewerOneIsReadIfItAllowsAndNeverWritten) {
  tune();
  raw().script(
      "PRAGMA user_version = 99; CREATE TABLE more (x); ALTER TABLE measurements ADD COLUMN clock;"
      "UPDATE measurements SET kind = 'peer', status = 'ok', time_us = 1 WHERE status = 'crash'");
  EXPECT_EQ(ask().schedule, split(2));
  EXPECT_THAT([&] { tune(); },
              ThrowsMessage<std::invalid_argument>(AllOf(HasSubstr("version 99"), HasSubstr("write"))));
  raw().script("UPDATE format SET oldest_reader = 99");
  expect_refused_and_unharmed("upgrade qtune");
}

// The fixture is what `tune run` wrote on the virtual T4, with one candidate made to crash.
TEST_F(HistoryFile, Version1OpensWhole) {
  fs::copy_file(QTUNE_SOURCE_DIR "/tests/db/fixtures/history-v1.db", path);
  const Workload workload = parse_key("dense:m=32,n=64,k=256,out=s8");
  const Device device = parse_device("Virtual T4/sm_75/40sm");
  const std::string original = read_file(path);
  EXPECT_EQ(History::read(path, built_in_registry()).measurements(workload, device).size(), 7);
  EXPECT_EQ(read_file(path), original);
  const Answer before = lookup(History::read(path, built_in_registry()), workload, device, "a later compiler");
  EXPECT_EQ(read_file(path), original);

  tune();
  EXPECT_EQ(raw().integer("PRAGMA user_version"), kSchemaVersion);
  EXPECT_EQ(raw().integer("SELECT oldest_reader FROM format"), 1);
  const History history = History::read(path, built_in_registry());
  const std::vector<Measurement> rows = history.measurements(workload, device);
  EXPECT_EQ(rows.size(), 7);
  EXPECT_EQ(std::ranges::count_if(rows, &Measurement::in_final), 3);
  EXPECT_EQ(std::ranges::count_if(rows, &Measurement::ok), 6);
  const Answer answer = lookup(history, workload, device, "a later compiler");
  EXPECT_THAT(answer, testing::FieldsAre(Source::untuned, before.reason, before.schedule, std::nullopt, ""));
  EXPECT_THAT(answer.reason, HasSubstr("the knob 'launches' has no value"));
}

// The fixture is what two of `tune run` wrote on the virtual T4.
TEST_F(HistoryFile, Version2OpensWhole) {
  fs::copy_file(QTUNE_SOURCE_DIR "/tests/db/fixtures/history-v2.db", path);
  const Workload workload = parse_key("dense:m=32,n=96,k=64,out=f32,epilogue=bias_f32");
  const Device device = parse_device("Virtual T4/sm_75/40sm");
  const auto expect_whole = [&] {
    const std::vector<Measurement> rows = History::read(path, built_in_registry()).measurements(workload, device);
    EXPECT_EQ(std::ranges::count_if(rows, &Measurement::in_search), 8);
    EXPECT_EQ(std::ranges::count_if(rows, &Measurement::in_final), 7);
    EXPECT_EQ(std::ranges::count_if(rows, &Measurement::is_drift_check), 1);
    EXPECT_THAT(lookup(History::read(path, built_in_registry()), workload, device, {}).reason,
                HasSubstr("the knob 'launches' has no value"));
    EXPECT_EQ(raw().integer("SELECT count(sm_clock_mhz) FROM measurements"), rows.size());
  };
  expect_whole();
  tune();
  expect_whole();
}

TEST_F(HistoryFile, Version3OpensWhole) {
  fs::copy_file(QTUNE_SOURCE_DIR "/tests/db/fixtures/history-v3.db", path);
  const auto rows = [&](const std::string& sql) { return raw().query(sql).rows; };
  const std::string coverage =
      "SELECT model, device, run, tasks, tuned, stale, nodes, default_us, best_us FROM model_coverage";
  const auto before = std::pair(rows("SELECT * FROM measurements"), rows(coverage));
  ASSERT_FALSE(before.second.empty());
  EXPECT_EQ(History::read_as_current(path, built_in_registry()).connection().query(coverage).rows, before.second);
  History::write(path, built_in_registry());
  EXPECT_EQ(raw().integer("PRAGMA user_version"), kSchemaVersion);
  EXPECT_EQ(std::pair(rows("SELECT * FROM measurements"), rows(coverage)), before);
}

// These are the statements with which version 1 opens and reads a file.
TEST_F(HistoryFile, Version1CanStillReadIt) {
  tune();
  History history = History::write(path, built_in_registry());
  history.add_drift_check(history.add_run({.device = kT4, .tasks = {{kWorkload}}}), kWorkload, timed(1, 1));
  EXPECT_EQ(raw().integer("SELECT oldest_reader FROM format"), 1);
  std::vector<double> times_us;
  raw().run(
      "SELECT template, config, template_version, compiler, is_default, status, message, time_us, spread, samples, "
      "  attempts, binary_hash, uid, final_uid, created_at_us FROM measurements "
      "WHERE task_id = (SELECT id FROM tasks WHERE key = ?) AND device_id = (SELECT id FROM devices WHERE name = ?) "
      "  AND kind IN ('search', 'final') AND (status != 'ok' OR time_us > 0) ORDER BY created_at_us, uid",
      {key_of(kWorkload), name_of(kT4)}, [&](const sqlite::Row& row) { times_us.push_back(row.real(7)); });
  EXPECT_THAT(times_us, testing::UnorderedElementsAre(0, 8, 10));
}

}  // namespace
}  // namespace qtune::test
