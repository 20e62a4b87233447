// tools/qualify, in a folder that is laid out as a bundle and has small models.
#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "runtime/files.h"
#include "tasks/key.h"
#include "tasks/tasks_file.h"
#include "tests/support/command.h"

namespace qtune::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;

class Qualify : public testing::Test {
 protected:
  Qualify() {
    create_directories(at("qtune/bin"));
    create_directories(at("qtune/benchmarks/tasks"));
    fs::copy_file(QTUNE_SOURCE_DIR "/tools/qualify", at("qtune/qualify"));
    // CUTLASS takes neither, which spares the test its compiles.
    add_model("bert-base.batch1", "dense:m=16,n=24,k=40,out=s8");
    add_model("resnet50.batch1", "conv2d:size=6x6,channels=3,filters=8,kernel=3x3,out=s8");
  }

  fs::path at(const std::string& name) const { return folder_.path() / name; }
  std::string report() const { return read_file(at("qtune-report.md")); }

  void add_model(const std::string& name, const char* key) const {
    TaskList tasks;
    tasks.add({parse_key(key)});
    write_file(at("qtune/benchmarks/tasks/" + name + ".json"), to_tasks_json(tasks));
  }

  /// Each program notes its arguments in `calls`, and then does what `tune` says, or for the others, nothing.
  void use_stand_ins(const std::string& tune) const {
    const std::string note = R"(echo "${0##*/} $*" >>calls; )";
    write_script(at("qtune/bin/tune"), note + tune);
    write_script(at("qtune/bin/bench_cuda"), note + "echo 'device: Some card/sm_90/132sm'");
    write_script(at("qtune/bin/compute-sanitizer"), note);
    write_script(at("qtune/bin/make_example_model"), note);
  }

  Command start(Words flags) const {
    flags.insert(flags.begin(), at("qtune/qualify"));
    return {flags,
            folder_.path(),
            {{"LD_LIBRARY_PATH", QTUNE_VIRTUAL_GPU_DIR}, {"QTUNE_VIRTUAL_GPU", "t4"}, {"QTUNE_LOCK_DIR", at("")}}};
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(Qualify, RunsWholeOnTheVirtualGpu) {
  fs::create_symlink(QTUNE_TUNE, at("qtune/bin/tune"));
  fs::create_symlink(QTUNE_BENCH_CUDA, at("qtune/bin/bench_cuda"));
  fs::create_symlink(QTUNE_MAKE_MODEL, at("qtune/bin/make_example_model"));
  write_script(at("qtune/bin/compute-sanitizer"), "");  // a real one needs a real card
  write_script(at("qtune/bin/nvidia-smi"), "");
  const Finished finished = start({"--time", "2h", "--cases", "1", "--trials", "1", "--rounds=1"}).finish();
  EXPECT_EQ(finished.status, 0) << finished.out << finished.err;
  for (const char* part :
       {"# Qualification: passed", "device: Virtual T4/sm_75/40sm", "driver: CUDA 13.0", "compiler: nvrtc 12.",
        "cutlass: CUTLASS ", "memory_clock: 5000 MHz", " passed, 0 failed",
        "| Selftest as sm_75 code | skipped, as the card is sm_75 |", "    | bert-base.batch1 | ",
        "    | resnet50.batch1 | ", "ran at 1500 to 1500 MHz", "| A whole model | passed |", "none differs"}) {
    EXPECT_THAT(report(), HasSubstr(part));
  }
}

TEST_F(Qualify, DoesTheMostTellingStepsFirstAndGoesOnPastAFailure) {
  add_model("bert-large.batch1", "dense:m=1,n=1,k=1");
  use_stand_ins(R"(case "$*" in *--arch*) echo 'the driver refuses it' >&2; exit 1 ;; esac)");
  EXPECT_EQ(start({"--time=1h", "--trials=5", "--cuda-libraries=a b"}).finish().status, 1);
  EXPECT_THAT(read_file(at("calls")), testing::MatchesRegex(R"(tune --version
bench_cuda --describe --cuda-libraries=a b
tune selftest --target cuda --cases 2
tune selftest --target cuda --cases 2 --arch sm_75 --seed 1
compute-sanitizer --tool memcheck --error-exitcode 1 tune selftest --target cuda --cases 1
compute-sanitizer --tool racecheck --error-exitcode 1 tune selftest --target cuda --cases 1
make_example_model .*/example.onnx .*/example
tune infer .*/example.onnx --whole --target cuda --check --profile .*
tune run .*/bert-base.batch1.json --target cuda --db qtune.db --time [0-9]+s --trials 5
bench_cuda --db qtune.db --cuda-libraries=a b .*/bert-base.batch1.json
tune run .*/resnet50.batch1.json .*
bench_cuda .*/resnet50.batch1.json
tune run .*/bert-large.batch1.json .*
bench_cuda .*/bert-large.batch1.json
)"));
  for (const char* part :
       {"# Qualification: 1 of the steps FAILED", "| Selftest as sm_75 code | FAILED with status 1 |",
        "    the driver refuses it", "| resnet50.batch1 beside the peers | passed |"}) {
    EXPECT_THAT(report(), HasSubstr(part));
  }
}

/// A busy machine may leave any step without time, so only what holds either way is expected.
TEST_F(Qualify, EndsAStepThatHangsAndDoesNotPass) {
  add_model("bert-large.batch1", "dense:m=1,n=1,k=1");
  use_stand_ins(R"(case "$*" in 'selftest --target cuda --cases 2') exec sleep 1000 ;; esac)");
  EXPECT_EQ(start({"--time", "20s"}).finish().status, 3);
  EXPECT_THAT(report(), ContainsRegex(R"(\| Selftest \| (out of time|skipped, as no time is left) \|)"));
  EXPECT_THAT(report(), HasSubstr("| resnet50.batch1 beside the peers |"));
  EXPECT_THAT(report(), HasSubstr("| bert-large.batch1 | skipped, as it needs a longer --time |"));
}

TEST_F(Qualify, KeepsItsReportUpToDateAndStopsOnASignal) {
  use_stand_ins(R"(case "$1" in run) touch tuning; exec sleep 1000 ;; esac)");
  Command qualify = start({"--time", "2h"});
  while (!exists(at("tuning"))) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_THAT(report(), testing::AllOf(HasSubstr("# Qualification: still running"), HasSubstr("| Selftest | passed |"),
                                       HasSubstr("| Tuning bert-base.batch1 | running |")));
  qualify.signal(SIGTERM);
  EXPECT_EQ(qualify.finish().status, 130);
  EXPECT_THAT(report(), HasSubstr("| Tuning bert-base.batch1 | interrupted |"));
}

TEST_F(Qualify, RefusesABadFlagBeforeAnyStep) {
  for (const Words& flags : {Words{"--time", "soon"}, {"--time=0m"}, {"--time"}, {"--cases", "x"}}) {
    const Finished finished = start(flags).finish();
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, HasSubstr("see qualify --help"));
  }
  EXPECT_FALSE(exists(at("qtune-report.md")));
}

}  // namespace
}  // namespace qtune::test
