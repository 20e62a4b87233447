// tune db, as a team uses it.
#include "db/sqlite.h"
#include "tests/cli/shell.h"

namespace qtune::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class Db : public Shell {
 protected:
  void tune_into(const std::string& history, const std::string& label = "") const {
    tune_json({"run", "--task", kSmallTask, "--trials", "3", "--db", history, "--label", label});
  }

  json rows(const std::string& sql) const { return tune_json({"db", "sql", sql})["rows"]; }

  void edit(const std::string& sql) const {
    sqlite::Connection(at("qtune.db"), sqlite::Connection::Access::create).script(sql);
  }
};

TEST_F(Db, SqlKeepsTextAsTextAndOnlyReads) {
  EXPECT_EQ(rows("SELECT * FROM best_records"), json::array());
  const std::string label = "=HYPERLINK(\"x\", '<b>')";
  tune_into("qtune.db", label);
  const std::string sql = "SELECT label, trials, -1.5 AS x, NULL AS y FROM run_summaries";
  EXPECT_EQ(rows(sql)[0], (json{{"label", label}, {"trials", 3}, {"x", -1.5}, {"y", nullptr}}));
  EXPECT_EQ(tune({"db", "sql", sql, "--csv"}).out, "label,trials,x,y\n\"'=HYPERLINK(\"\"x\"\", '<b>')\",3,-1.5,\n");
  EXPECT_THAT(tune({"db", "sql", sql}).out, HasSubstr(label + "       3  -1.5"));

  const std::string before = read_file(at("qtune.db"));
  for (const char* write : {"DELETE FROM measurements RETURNING 1", "ATTACH 'new.db' AS new", "VACUUM INTO 'new.db'",
                            "PRAGMA journal_mode = WAL", "PRAGMA user_version = 9"}) {
    expect_error({"db", "sql", write}, 2, "may only read");
  }
  expect_error({"db", "sql", "SELECT 1; DROP TABLE runs"}, 2, "one statement");
  expect_error({"db", "sql", "SELECT * FROM bests"}, 2, "no such table: bests");
  expect_error({"db", "sql", "SELECT 1 AS a, 2 AS a", "--json"}, 2, "rename one");
  expect_error({"db", "sql"}, 2, "see tune db sql --help");
  EXPECT_EQ(read_file(at("qtune.db")), before);
  EXPECT_FALSE(exists(at("new.db")));
}

TEST_F(Db, MergesAndMovesRecordsAsText) {
  tune_into("t4.db");
  environment["QTUNE_VIRTUAL_GPU"] = "a100";
  tune_into("a100.db");
  expect_error({"db", "merge", "t4.db", "missing.db"}, 2, "does not exist");
  EXPECT_FALSE(exists(at("qtune.db")));
  const json first = tune_json({"db", "merge", "t4.db", "a100.db"});
  EXPECT_EQ(first["added"], query("SELECT count(*) FROM measurements"));
  EXPECT_EQ(tune_json({"db", "merge", "a100.db", "qtune.db", "t4.db"})["known"], first["added"]);

  write_file(at("best.jsonl"), tune({"db", "export", "--best"}).out);
  EXPECT_LT(tune_json({"db", "import", "best.jsonl", "--db", "laptop.db"})["added"], first["added"]);
  for (const char* device : {"Virtual T4/sm_75/40sm", "Virtual A100/sm_80/108sm"}) {
    EXPECT_EQ(tune_json({"best", "--task", kSmallTask, "--device", device, "--db", "laptop.db", "--strict"}),
              tune_json({"best", "--task", kSmallTask, "--device", device}));
  }
  expect_error({"db", "import", "t4.db"}, 2, "tune db merge");
}

TEST_F(Db, AnAutoTvmLogIsAPeerAndNeverAnAnswer) {
  const std::string result = R"(], {}], "config": {}, "result": [[0.000004], 0, 1, 1]})";
  const std::string dense =
      R"({"input": ["cuda", "dense_int8.cuda", [["TENSOR", [8, 64], "int8"], ["TENSOR", [32, 64], "int8"], null, "int32")";
  const std::string conv = R"({"input": ["cuda", "conv2d_HWNCnc_tensorcore.cuda", [["TENSOR", [4, 4, 8, 16], "int8"], )"
                           R"(["TENSOR", [3, 3, 16, 16], "int8"], [1, 1], [0, 0, 0, 0], [1, 1], "int32")";
  write_file(at("tvm.log"), "# tuned\r\n\r\n" + dense + result + "\r\n" + conv + result + "\r\n" + dense);
  expect_error({"db", "import", "tvm.log"}, 2, "--device t4");
  expect_error({"db", "import", "tvm.log", "--device", "cpu"}, 2, "its target is 'cuda'");
  const Words import{"db", "import", "tvm.log", "--device", "Virtual T4/sm_75/40sm"};
  const json imported = tune_json(import);
  EXPECT_EQ(imported["added"], 2);
  EXPECT_EQ(imported["skipped"][0]["record"], "line 5");
  EXPECT_EQ(tune_json(import)["added"], 0);
  for (const json& task : tune_json({"best", "tvm.log"}).at("tasks").get<std::vector<json>>())
    EXPECT_EQ(task["source"], "default");

  tune_json({"run", "tvm.log", "--trials", "1"});
  EXPECT_EQ(rows("SELECT layout, peer_us, best_us > 0 AS ours, ratio = peer_us / best_us AS ratio FROM peer_comparison "
                 "ORDER BY key"),
            json::parse(R"([{"layout": "hwnc", "peer_us": 4, "ours": 1, "ratio": null},
                            {"layout": "rows", "peer_us": 4, "ours": 1, "ratio": 1}])"));
}

TEST_F(Db, AuditFindsStaleInvalidAndDamaged) {
  tune_into("qtune.db");
  EXPECT_THAT(tune({"db", "audit"}).out, HasSubstr("1 exact, 0 stale and 0 invalid"));
  edit("UPDATE measurements SET template_version = '0-old'");
  EXPECT_EQ(tune_json({"db", "audit"})["records"][0]["state"], "stale");
  const json again = tune_json({"db", "audit", "--run"})["records"][0];
  // Events round the virtual clock to a float, and the host's pace sets how many inferences they enclose.
  EXPECT_NEAR(again["now_us"].get<double>() / again["time_us"].get<double>(), 1, 1e-6);
  EXPECT_EQ(tune({"best", "--task", kSmallTask, "--strict"}).status, 0);
  expect_error({"db", "audit", "--run", "--target", "cpu"}, 2, "no record of");

  edit("UPDATE measurements SET config = json_set(config, '$.tile_m', 3)");
  EXPECT_THAT(tune_json({"db", "audit"}, 1)["records"][0]["reason"], HasSubstr("tile_m"));
  edit("PRAGMA foreign_keys = OFF; DELETE FROM runs");
  EXPECT_THAT(tune_json({"db", "audit"}, 1)["damage"][0], HasSubstr("that runs lacks"));
}

TEST_F(Db, AuditAgreesWithALookupAfterAChangeOfCompiler) {
  tune_into("qtune.db");
  edit("UPDATE measurements SET compiler = 'nvrtc 11.0'; UPDATE run_settings SET compiler = 'nvrtc 11.0'");
  const json record = tune_json({"db", "audit"})["records"][0];
  EXPECT_EQ(record["state"], "stale");
  EXPECT_EQ(record["reason"], tune_json({"best", "--task", kSmallTask})["tasks"][0]["reason"]);
}

TEST_F(Db, EachSetOfSizesIsAnInferenceOfItsOwn) {
  write_model("model.onnx");
  tune_json({"extract", "model.onnx", "--dim", "sequence=8,24,8", "-o", "tasks.json"});
  EXPECT_THAT(tune({"run", "tasks.json", "--trials", "1"}).out,
              testing::AllOf(HasSubstr("all, at sequence=8 "), HasSubstr("all, at sequence=24 "),
                             testing::Not(HasSubstr("by count")), HasSubstr("4 of 4 tasks got only their default")));
  for (const std::string sizes : {"sequence=8", "sequence=24"}) {
    const json tasks = tune_json({"best", "model.onnx", "--dim", sizes})["tasks"];
    const json coverage = rows("SELECT * FROM model_coverage WHERE sizes = '" + sizes + "'").at(0);
    EXPECT_EQ(coverage["nodes"], 3);
    EXPECT_EQ(coverage["only_default"], 2);
    EXPECT_DOUBLE_EQ(coverage["best_us"], 2 * tasks[0]["time_us"].get<double>() + tasks[1]["time_us"].get<double>());
  }
  EXPECT_EQ(tune_json({"run", "model.onnx", "--dim", "sequence=8", "--trials", "2"})["only_default"], 0);
  EXPECT_EQ(rows("SELECT sum(only_default) AS tasks FROM model_coverage")[0]["tasks"], 2);
}

TEST_F(Db, AuditRetiresARecordThatIsWrongToday) {
  tune_json({"run", "--task", kSmallTask, "--trials", "1"});
  environment["QTUNE_VIRTUAL_GPU_FAULT"] = "flip_bit:2";
  EXPECT_THAT(tune_json({"db", "audit", "--run"}, 1)["records"][0]["reason"], testing::StartsWith("wrong"));
  EXPECT_EQ(tune_json({"best", "--task", kSmallTask})["tasks"][0]["source"], "default");
}

}  // namespace
}  // namespace qtune::test
