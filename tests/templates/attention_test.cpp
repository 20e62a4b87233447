// attention's kernels against its reference, beyond the sample that every template gets.
#include "tasks/operators/attention.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/format.h"
#include "runtime/files.h"
#include "search/strategies/strategy.h"
#include "tests/support/command.h"
#include "tests/templates/check_cases.h"
#include "tests/templates/every_device.h"
#include "tuner/measure/rig.h"

namespace qtune {
namespace {

using testing::HasSubstr;

const Registry& kRegistry = built_in_registry();

Workload masked(const std::string& fields) {
  return parse_key("attention:formula=add(x;x0.f32[element])," + fields);
}

Plan default_plan(const Workload& workload, const Device& device) {
  return kRegistry.make_plan(workload, device, kRegistry.default_schedule(workload, device));
}

Device virtual_t4() {
  setenv("QTUNE_VIRTUAL_GPU", "t4", 1);
  virtual_gpu_reset();
  return first_gpu();
}

void for_every_device_and_vnni(const std::function<void(const Device&)>& check) {
  for_every_device(check);
  if (host_runs(Isa::avx512_vnni)) check(host_device(Isa::avx512_vnni, 2));
}

/// A kernel keeps as many scores as it was tuned for, or as its stack holds. These lengths lie on both sides of that.
TEST(Attention, KeepsShortRowsAndStreamsLongOnes) {
  for_every_device_and_vnni([](const Device& device) {
    const Toolchain toolchain = open_toolchain(device);
    for (const char* fields : {"depth=32,qkv=u8,zeros=tensor,p=s8,out=u8", "depth=16,qkv=f32,p=f32,masks=pairs"}) {
      const Workload tuned = masked(std::string("heads=2,m=19,n=64,") + fields);
      const Plan plan = default_plan(tuned, device);
      const Binary binary = toolchain.compiler->compile(plan.program);
      for (const int n : {1, 63, 64, 65, 1024, 1025, 2100}) {
        const Workload workload = resized(tuned, {{"n", n}});
        const Problem problem = make_problem(workload, n, n % 2 == 0 ? Pattern::random : Pattern::nonfinite);
        EXPECT_EQ(Rig(*toolchain.backend, plan, binary, workload, {.interleaved = true}).check(problem), std::nullopt)
            << key_of(workload);
      }
    }
  });
}

TEST(Attention, TakesEveryUsualDepthAndSomeOthers) {
  for (const Device& device : {choose_device({.target = Target::cpu}), virtual_t4()}) {
    std::vector<SelftestCase> cases;
    for (const char* fields : {"depth=16,zeros=tensor,out=s8", "depth=48,qkv=u8,masks=heads", "depth=80,out=u8",
                               "depth=96,qkv=f32,p=f32,out=s8", "depth=128,qkv=u8,zeros=tensor,masks=pairs",
                               "depth=27,qkv=u8,zeros=tensor,out=s8", "depth=7,qkv=f32,p=f32"}) {
      const Workload workload = masked(std::string("heads=2,m=21,n=40,") + fields);
      cases.push_back({workload, kRegistry.default_schedule(workload, device), cases.size()});
    }
    expect_exact(device, cases);
  }
}

TEST(Attention, AnyConfigForLongRowsEqualsTheReference) {
  for (const Device& device : {choose_device({.target = Target::cpu}), virtual_t4()}) {
    std::vector<SelftestCase> cases;
    for (const char* fields : {"zeros=tensor,out=s8,masks=pairs", "qkv=f32,p=f32"}) {
      const Workload workload = masked(std::string("m=50,n=1100,depth=64,") + fields);
      const Template& subject = *kRegistry.templates_for(workload, device).front();
      for (const Config& config : make_strategy("random", subject.space(workload, device), 7)->propose(2)) {
        cases.push_back({workload, {subject.name, config}, cases.size()});
      }
    }
    expect_exact(device, cases);
  }
}

TEST(Attention, EveryDefaultIsInItsSpace) {
  Random random(3);
  const auto extent = [&](int most_bits) { return 1 + random.below(std::int64_t{1} << random.below(most_bits + 1)); };
  for (int index = 0; index < 300; ++index) {
    Attention attention = attention_of(attention_operator().awkward(random, {Layout::rows, index, false}));
    attention.heads = extent(6);
    attention.m = extent(11);
    attention.n = extent(12);
    attention.depth = random.integer(1, kMostHeadSize);
    const Workload workload = workload_of(attention);
    for (const char* name : {"t4", "h100", "CPU/portable/1t", "CPU/avx2/64t", "CPU/avx512_vnni/2t"}) {
      const Device device = parse_device(name);
      const Schedule schedule = kRegistry.default_schedule(workload, device);
      ASSERT_EQ(kRegistry.why_invalid(workload, device, schedule), std::nullopt) << key_of(workload) << " on " << name;
      for (const double feature :
           kRegistry.find_template(schedule.template_name)->features(workload, device, schedule.config)) {
        ASSERT_TRUE(std::isfinite(feature) && feature > 0) << key_of(workload) << " on " << name;
      }
    }
  }
}

TEST(AttentionOnCuda, WritesOnlyItsOutputAndHasNoBankConflicts) {
  const Toolchain toolchain = open_toolchain(virtual_t4());
  for (const char* fields : {"depth=64,out=s8", "depth=32,qkv=u8,zeros=tensor", "depth=64,qkv=f32,p=f32"}) {
    const Workload workload = masked(std::string("heads=3,m=128,n=128,") + fields);
    const Plan plan = default_plan(workload, toolchain.backend->device());
    const Problem problem = make_problem(workload, 0);
    Rig rig(*toolchain.backend, plan, toolchain.compiler->compile(plan.program), workload, {.interleaved = true});
    rig.load(problem);
    toolchain.backend->synchronize();
    virtual_gpu_reset_counters();
    rig.run();
    EXPECT_EQ(rig.verify(), std::nullopt) << fields;
    virtual_gpu::Counters counters;
    virtual_gpu_read_counters(&counters);
    EXPECT_EQ(counters.launches, 1) << fields;
    EXPECT_EQ(counters.global_store_bytes, problem.expected.size()) << fields;
    EXPECT_EQ(counters.global_store_sectors * 32, counters.global_store_bytes) << fields;
    EXPECT_EQ(counters.shared_wavefronts, counters.shared_wavefronts_minimum) << fields;
  }
}

std::string inspect(test::Words tool, const Workload& workload, const Device& device) {
  const TemporaryFolder folder;
  write_file(folder.path() / "kernel", open_compiler(device)->compile(default_plan(workload, device).program).code);
  tool.emplace_back("kernel");
  const test::Finished finished = test::Command(tool, folder.path()).finish();
  EXPECT_EQ(finished.status, 0) << finished.err;
  return finished.out;
}

TEST(AttentionOnCuda, DefaultsUseTensorCoresAndDoNotSpill) {
  for (const auto& [card, fields] :
       {std::pair{"t4", "heads=12,m=128,n=128,depth=64,out=s8"},
        {"t4", "batch=8,heads=16,m=384,n=384,depth=64,qkv=u8,zeros=tensor,out=u8"},
        {"t4", "heads=12,m=1024,n=1024,depth=128,masks=pairs"},
        {"t4", "heads=12,m=128,n=128,depth=64,qkv=f32,p=f32"},
        {"a100", "batch=8,heads=12,m=197,n=197,depth=64,qkv=f32,p=f32"},
        {"h100", "heads=12,m=128,n=128,depth=32,out=s8"}}) {
    SCOPED_TRACE(text::format("{} on {}", fields, card));
    const Workload workload = masked(fields);
    const std::string code = inspect({QTUNE_NVDISASM, "--print-code"}, workload, parse_device(card));
    EXPECT_THAT(code, HasSubstr(is_8bit(attention_of(workload).qkv) ? "IMMA" : "FFMA"));
    EXPECT_THAT(code, HasSubstr("LDG.E.128"));
    EXPECT_EQ(code.find(" STL"), std::string::npos);
  }
}

#ifdef __x86_64__
TEST(AttentionOnCpu, LinksNothing) {
  for (const Isa isa : {Isa::portable, Isa::avx2, Isa::avx512_vnni}) {
    for (const char* fields : {"depth=128,zeros=tensor,masks=pairs", "depth=127,qkv=f32,p=f32"}) {
      const Workload workload = masked(std::string("m=128,n=128,") + fields);
      EXPECT_EQ(inspect({QTUNE_NM, "--dynamic", "--undefined-only"}, workload, {.model = "CPU", .isa = isa}), "");
    }
  }
}
#endif

}  // namespace
}  // namespace qtune
