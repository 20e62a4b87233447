// What commands write: no file that a user needs is lost, and no name takes over a terminal.
#include "tests/cli/shell.h"

namespace qtune::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

using Outputs = Shell;

TEST_F(Outputs, NoCommandReplacesAHistoryOrWhatItReads) {
  tune_json({"run", "--task", kSmallTask, "--trials", "1"});
  tune_json({"extract", "--task", kSmallTask, "-o", "tasks.json"});
  fs::create_hard_link(at("tasks.json"), at("tasks.csv"));
  fs::create_symlink("qtune.db", at("link"));
  fs::copy(QTUNE_SOURCE_DIR "/tests/deploy/onnxruntime/fixtures/external", at(""));
  const Words run{"run", "tasks.json", "--db", "other.db", "--trials", "1", "--record"};
  for (auto [words, victim] : std::vector<std::pair<Words, std::string>>{
           {{"extract", "tasks.json", "-o"}, "qtune.db"},
           {{"extract", "tasks.json", "-o"}, "tasks.csv"},
           {{"extract", "model.onnx", "-o"}, "weights.bin"},
           {run, "link"},
           {run, "tasks.csv"},
           {{"dashboard", "--db", QTUNE_SOURCE_DIR "/tests/db/fixtures/history-v3.db", "-o"}, "qtune.db"}}) {
    const std::string before = read_file(at(victim));
    words.push_back(victim);
    EXPECT_THAT(tune(words), testing::FieldsAre(2, "", HasSubstr("overwritten")));
    EXPECT_TRUE(read_file(at(victim)) == before) << victim;
  }
  EXPECT_FALSE(exists(at("other.db")));
}

TEST_F(Outputs, ControlCharactersInNamesAreEscaped) {
  const std::string escaped = R"("a\u001b[2J\u009b\u202ez")";
  const std::string name = nlohmann::json::parse(escaped);
  write_file(at(name + ".json"), R"({"format": "qtune-tasks", "version": 1, "tasks": [{"key": ")" +
                                     std::string(kSmallTask) + R"(", "nodes": [)" + escaped +
                                     R"(]}], "skipped": [{"reason": "none", "node": )" + escaped + "}]}");
  tune_json({"run", name + ".json", "--trials", "1", "--label", name});
  for (const Words& words : std::vector<Words>{{"extract", name + ".json"},
                                               {"extract", name + ".json", "--json"},
                                               {"extract", name},
                                               {"db", "export"},
                                               {"db", "sql", "SELECT * FROM run_summaries"},
                                               {"db", "sql", "SELECT * FROM run_summaries", "--json"}}) {
    const Finished finished = tune(words);
    const std::string all = finished.out + finished.err;
    EXPECT_THAT(all, HasSubstr(R"(\u009b\u202ez)")) << words[1];
    for (const std::string& raw : {name.substr(1, 1), name.substr(5, 2), name.substr(7, 3)}) {
      EXPECT_THAT(all, Not(HasSubstr(raw))) << words[1];
    }
  }
  EXPECT_EQ(tune_json({"db", "sql", "SELECT label FROM run_summaries"})["rows"][0]["label"], name);
}

}  // namespace
}  // namespace qtune::test
