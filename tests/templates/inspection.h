// A task's default kernel, its machine code, and its counts on a virtual card. For programs that link the virtual GPU.
#pragma once

#include "runtime/files.h"
#include "tests/support/command.h"
#include "tests/templates/check_cases.h"
#include "tests/templates/every_device.h"
#include "tuner/measure/rig.h"

namespace qtune {

inline Device host() { return choose_device({.target = Target::cpu}); }

/// The task's default, with some knobs changed.
inline SelftestCase case_of(const Device& device, const std::string& key, Config changes = {}) {
  const Workload workload = parse_key(key);
  Schedule schedule = built_in_registry().default_schedule(workload, device);
  changes.merge(schedule.config);
  return {workload, {schedule.template_name, changes}, 0};
}

inline Plan plan_of(const Device& device, const SelftestCase& test) {
  return built_in_registry().make_plan(test.workload, device, test.schedule);
}

/// Checks one inference, and gives its counts.
inline virtual_gpu::Counters counters_of(const Device& card, const SelftestCase& test, Placement placement = {}) {
  const Toolchain toolchain = open_toolchain(card);
  const Plan plan = plan_of(card, test);
  const Problem problem = make_problem(test.workload, 0);
  Rig rig(*toolchain.backend, plan, toolchain.compiler->compile(plan.program), test.workload, placement);
  rig.load(problem);
  toolchain.backend->synchronize();
  virtual_gpu_reset_counters();
  rig.run();
  EXPECT_EQ(rig.verify(), std::nullopt) << key_of(test.workload);
  virtual_gpu::Counters counters;
  virtual_gpu_read_counters(&counters);
  return counters;
}

/// What a tool prints of the kernel's binary.
inline std::string inspect_binary(test::Words tool, const Device& device, const SelftestCase& test) {
  const TemporaryFolder folder;
  write_file(folder.path() / "kernel", open_compiler(device)->compile(plan_of(device, test).program).code);
  tool.emplace_back("kernel");
  const test::Finished finished = test::Command(tool, folder.path()).finish();
  EXPECT_EQ(finished.status, 0) << finished.err;
  return finished.out;
}

}  // namespace qtune
