// The commands as calls, from a program that is not `tune`.
#include "tuner/commands/commands.h"

#include <gmock/gmock.h>

#include "runtime/files.h"

namespace qtune {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class Commands : public testing::Test {
 protected:
  const TemporaryFolder folder;
  const std::string history = folder.path() / "qtune.db";
  const SourceOptions source{.keys = {"dense:m=8,n=16,k=32"}};
  const TargetChoice cpu{.target = Target::cpu, .max_isa = Isa::portable, .threads = 1};
  const RunOptions one_trial{.source = source, .choice = cpu, .history = history, .limits = {.trials = 1}};
  const Embedder embedder{{QTUNE_TUNE, "worker"}};
  std::vector<std::string> notices;
  const Feedback feedback{[this](std::string_view line) { notices.emplace_back(line); }};
};

TEST_F(Commands, TuneAndLookUpWithoutPrinting) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const RunReport run = tune_tasks(one_trial, built_in_registry(), embedder, feedback);
  const LookupReport best = look_up_tasks({source, history, "cpu", cpu}, built_in_registry(), feedback);
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");

  EXPECT_EQ(run.ending, RunReport::Ending::done) << run.message;
  EXPECT_THAT(notices, Contains(HasSubstr("tuning 1 task on the CPU")));
  EXPECT_EQ(best.entries.at(0).answer.source, Source::exact);
  EXPECT_EQ(best.entries.at(0).answer.schedule, run.devices.at(0).tasks.at(0).best);
}

TEST_F(Commands, JudgeRecordsByTheRegistryThatTheyAreGiven) {
  tune_tasks(one_trial, built_in_registry(), embedder, feedback);
  std::vector<Template> edited = built_in_registry().templates();
  for (Template& each : edited) each.version = "edited";
  const Registry registry(built_in_operators(), edited);

  EXPECT_EQ(look_up_tasks({source, history, "cpu", cpu}, registry, feedback).entries.at(0).answer.source,
            Source::stale);
  EXPECT_EQ(audit_history({history}, registry, embedder, feedback).records.at(0).state, AuditedRecord::State::stale);
  EXPECT_THAT([&] { tune_tasks(one_trial, registry, embedder, feedback); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("install one version at both")));
}

TEST_F(Commands, ListOnlyTheTemplatesOfTheirRegistry) {
  const Registry registry(built_in_operators(), {*built_in_registry().find_template("dense_dp4a")});
  const ExtractReport report = list_tasks({source}, registry, feedback);
  EXPECT_THAT(report.templates.at(0).at("cuda"), ElementsAre("dense_dp4a"));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("no template computes")));
}

}  // namespace
}  // namespace qtune
