// Several workers. tests/tuner/cluster.sh does the same through a real sshd and a real Slurm.
#include <csignal>

#include "tests/cli/shell.h"

namespace qtune::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class Workers : public Shell {
 protected:
  Workers() { environment["QTUNE_VIRTUAL_GPU"] = "t4,t4,a100"; }

  static std::string on_card(int card) {
    return "CUDA_VISIBLE_DEVICES=" + std::to_string(card) + " exec " QTUNE_TUNE " worker";
  }

  static Words run(int trials, const Words& workers) {
    Words words{"run",   "--task", kSmallTask, "--task", "dense:m=16,n=64,k=128", "--trials", std::to_string(trials),
                "--json"};
    for (const std::string& worker : workers) words.insert(words.end(), {"--worker", worker});
    return words;
  }

  void expect_complete(int trials) const {
    EXPECT_EQ(query("SELECT count(*) FROM measurements WHERE kind = 'search'"), trials);
    EXPECT_EQ(query("SELECT count(DISTINCT task_id || device_id || template || config) FROM measurements"), trials);
    EXPECT_EQ(query("SELECT count(*) FROM measurements WHERE status != 'ok'"), 0);
    EXPECT_EQ(query("SELECT count(*) FROM best_records WHERE kind != 'final'"), 0);
    EXPECT_EQ(query("SELECT count(DISTINCT final_uid || worker) - count(DISTINCT final_uid) FROM measurements"), 0);
  }
};

TEST_F(Workers, AllGpusAreThoseOfTheFirstKind) {
  Words words = run(12, {});
  words.emplace_back("--all-gpus");
  const Finished finished = tune(words);
  EXPECT_EQ(finished.status, 0) << finished.err;
  expect_complete(24);
  EXPECT_EQ(query("SELECT count(DISTINCT worker) FROM measurements"), 2);
  EXPECT_EQ(query("SELECT count(*) FROM devices"), 1);
}

TEST_F(Workers, EachKindFillsItsOwnRecords) {
  const json report = json::parse(tune(run(3, {on_card(2), on_card(0)})).out);
  EXPECT_EQ(report["device"], "Virtual A100/sm_80/108sm");
  EXPECT_EQ(report["devices"][1]["device"], "Virtual T4/sm_75/40sm");
  expect_complete(12);
}

TEST_F(Workers, ALostOnesTrialsGoToOneThatWasQueued) {
  Command tuner =
      start(run(10, {"echo $$ > pid; " + on_card(0), "until [ -e go ]; do sleep 0.1; done; " + on_card(1)}));
  wait_for_trials(2);
  kill(std::stoi(read_file(at("pid"))), SIGKILL);
  write_file(at("go"), "");
  const Finished finished = tuner.finish();
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.err, HasSubstr("is lost"));
  expect_complete(20);
  EXPECT_EQ(query("SELECT count(DISTINCT worker) FROM measurements"), 2);
}

TEST_F(Workers, LosingTheLastFailsAndResumes) {
  Command tuner = start(run(1000, {"echo $$ > pid; " + on_card(0)}));
  wait_for_trials(2);
  kill(std::stoi(read_file(at("pid"))), SIGKILL);
  const Finished finished = tuner.finish();
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("the same command resumes"));
  EXPECT_EQ(query("SELECT count(*) FROM measurements WHERE status != 'ok'"), 0);
}

TEST_F(Workers, ACandidateThatCrashesCostsNoWorker) {
  environment["QTUNE_VIRTUAL_GPU_FAULT"] = "crash:4";
  const Finished finished = tune(run(4, {on_card(0)}));
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(query("SELECT count(*) FROM measurements WHERE status = 'crash'"), 1);
}

TEST_F(Workers, OneOfAnotherVersionIsRefusedByName) {
  const std::string other = R"(echo '{"type": "hello", "version": "qtune 9.9 protocol 77"}'; cat > /dev/null)";
  const Finished alone = tune(run(1, {other}));
  EXPECT_EQ(alone.status, 1);
  EXPECT_THAT(alone.err, testing::AllOf(testing::ContainsRegex("left out: .*9\\.9"),
                                        testing::ContainsRegex("left out: .*" QTUNE_VERSION)));

  const Finished among = tune(run(1, {other, "no-such-command", on_card(0)}));
  EXPECT_EQ(among.status, 0) << among.err;
  EXPECT_THAT(among.err, HasSubstr("'no-such-command' is left out"));
}

TEST_F(Workers, CtrlCEndsThemAll) {
  Command tuner = start(run(1000, {on_card(0), on_card(1), "exec sleep 1000"}));
  wait_for_trials(2);
  tuner.signal(SIGINT);
  EXPECT_EQ(tuner.finish().status, 130);
  wait_for_no_process();
}

}  // namespace
}  // namespace qtune::test
