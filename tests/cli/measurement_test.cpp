// What a run records beside its times, and how it shares a device.
#include <fcntl.h>
#include <sys/file.h>

#include <thread>

#include "tests/cli/shell.h"

namespace qtune::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Measuring : public Shell {
 protected:
  /// Tunes afresh, and gives stderr.
  std::string run_with_nvml(const char* state) {
    environment["QTUNE_VIRTUAL_GPU_NVML"] = state;
    std::filesystem::remove(at("qtune.db"));
    const Finished run = tune({"run", "--task", kSmallTask, "--trials", "2"});
    EXPECT_EQ(run.status, 0) << run.err;
    return run.err;
  }

  void expect_in_every_row(const std::string& condition) const {
    EXPECT_EQ(query("SELECT min(ifnull(" + condition + ", 0)) FROM measurements"), 1) << condition;
  }
};

TEST_F(Measuring, RecordsWhatNvmlTellsAndWarnsOnce) {
  EXPECT_THAT(run_with_nvml("idle"), Not(testing::AnyOf(HasSubstr("other process"), HasSubstr("heat"))));
  expect_in_every_row(
      "(sm_clock_mhz, memory_clock_mhz, temperature_c, throttle_reasons, other_processes) = (1500, 5000, 50, 4, 0)");

  EXPECT_THAT(run_with_nvml("hot"), HasSubstr("for heat"));
  expect_in_every_row("(sm_clock_mhz, temperature_c, throttle_reasons) = (500, 90, 32)");

  const std::string messages = run_with_nvml("shared");
  EXPECT_THAT(messages, HasSubstr("2 other processes are using the GPU"));
  EXPECT_EQ(messages.find("other process"), messages.rfind("other process"));
}

TEST_F(Measuring, DoesWithoutNvml) {
  for (const char* state : {"mute", "broken"}) {
    run_with_nvml(state);
    expect_in_every_row("coalesce(sm_clock_mhz, temperature_c, throttle_reasons, other_processes) IS NULL");
  }
}

TEST_F(Measuring, TimesEachCandidateInTurnWithTheDefaultAndChecksThatOnComingBack) {
  tune_json({"run", "--task", kSmallTask, "--trials", "3"});
  EXPECT_EQ(query("SELECT count(*) FROM measurements WHERE kind = 'drift'"), 0);
  tune_json({"run", "--task", kSmallTask, "--trials", "5"});
  EXPECT_EQ(query("SELECT count(*) FROM measurements WHERE kind = 'drift' AND is_default"), 1);
  // The virtual clock has no noise.
  EXPECT_EQ(query("SELECT count(*) FROM measurements WHERE kind = 'search' AND "
                  "  abs(pacer_us / (SELECT time_us FROM measurements WHERE id = 1) - 1) < 1e-4"),
            4);
}

TEST_F(Measuring, WaitsForItsTurnAndIsNotTimedOutMeanwhile) {
  const std::filesystem::path lock = at("qtune-7669727475616c4b0000000000000000.lock");
  const int other_tuner = open(lock.c_str(), O_CREAT | O_RDONLY | O_CLOEXEC, 0444);
  ASSERT_EQ(flock(other_tuner, LOCK_EX), 0);
  Command run({"/bin/sh", "-c", R"(exec "$0" run --task "$1" --trials 1 --timeout 2s 2>log)", QTUNE_TUNE, kSmallTask},
              at(""), environment);
  for (int polls = 0; polls < 20'000 && read_file(at("log")).find("take turns") == std::string::npos; ++polls) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(2500));
  EXPECT_EQ(query("SELECT count(*) FROM measurements"), 0);
  close(other_tuner);
  EXPECT_EQ(run.finish().status, 0) << read_file(at("log"));
  expect_in_every_row("status = 'ok' AND attempts = 1");
}

TEST_F(Measuring, TwoTunersShareADeviceAndAHistory) {
  Command first = start({"run", "--task", kSmallTask, "--target", "cpu", "--trials", "4"});
  Command second = start({"run", "--task", "dense:m=8,n=32,k=32", "--target", "cpu", "--trials", "4"});
  EXPECT_EQ(first.finish().status, 0);
  EXPECT_EQ(second.finish().status, 0);
  EXPECT_EQ(query("SELECT count(*) FROM measurements WHERE kind = 'search' AND status = 'ok'"), 8);
  EXPECT_TRUE(exists(at("qtune-cpu.lock")));
}

TEST_F(Measuring, RecordsASpaceThatReplays) {
  environment["QTUNE_VIRTUAL_GPU_FAULT"] = "sticky:4";
  const nlohmann::json run = tune_json({"run", "--task", kSmallTask, "--trials", "6", "--record", "space.csv"});
  EXPECT_THAT(read_file(at("space.csv")), testing::AllOf(HasSubstr(",template,"), HasSubstr(",\n")));
  const nlohmann::json replay = tune_json({"replay", "space.csv", "--strategy", "grid"});
  EXPECT_EQ(replay["rows"].size(), 6);
  EXPECT_NEAR(1000 * replay["best_ms"].get<double>() / run["tasks"][0]["best_us"].get<double>(), 1, 1e-3);
}

TEST_F(Measuring, RefusesToRecordWhatItCannot) {
  expect_error({"run", "--task", kSmallTask, "--task", "dense:m=1,n=1,k=1", "--record", "x.csv"}, 2, "one task");
  expect_error({"run", "--task", kSmallTask, "--record", "./qtune.db"}, 2, "overwritten");
  expect_error({"run", "--task", kSmallTask, "--record", "tmp"}, 2, "not a file");
  expect_error({"run", "--task", kSmallTask, "--record", ""}, 2, "not a file");
  expect_error({"run", "--task", kSmallTask, "--record", "no/such.csv"}, 2, "does not exist");
  EXPECT_FALSE(exists(at("qtune.db")));
}

}  // namespace
}  // namespace qtune::test
