// attention's kernels against its reference, beyond the sample that every template gets.
#include "tasks/operators/attention.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/format.h"
#include "search/strategies/strategy.h"
#include "tests/templates/inspection.h"

namespace qtune {
namespace {

using testing::HasSubstr;
using testing::Not;

const Registry& kRegistry = built_in_registry();

SelftestCase masked(const Device& device, const std::string& fields) {
  return case_of(device, "attention:formula=add(x;x0.f32[element])," + fields);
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
      const SelftestCase tuned = masked(device, std::string("heads=2,m=19,n=64,") + fields);
      const Plan plan = plan_of(device, tuned);
      const Binary binary = toolchain.compiler->compile(plan.program);
      for (const int n : {1, 63, 64, 65, 1024, 1025, 2100}) {
        const Workload workload = resized(tuned.workload, {{"n", n}});
        const Problem problem = make_problem(workload, n, n % 2 == 0 ? Pattern::random : Pattern::nonfinite);
        EXPECT_EQ(Rig(*toolchain.backend, plan, binary, workload, {.interleaved = true}).check(problem), std::nullopt)
            << key_of(workload);
      }
    }
  });
}

/// Left padding under a causal mask: the first queries see no key, and the others none in the first and last tiles.
std::vector<float> padded_causal_mask(int tokens, int padding) {
  std::vector<float> mask;
  for (int query = 0; query < tokens; ++query) {
    for (int key = 0; key < tokens; ++key) mask.push_back(key >= padding && key <= query ? 0 : -HUGE_VALF);
  }
  return mask;
}

TEST(Attention, TakesTilesAndRowsThatAreMaskedThroughout) {
  constexpr int kTokens = 150;
  for (const Device& device : {host(), virtual_card("t4")}) {
    const Toolchain toolchain = open_toolchain(device);
    for (const char* fields : {"depth=16,zeros=tensor,masks=pairs", "depth=16,qkv=f32,p=f32,masks=pairs"}) {
      const SelftestCase tuned = masked(device, std::string("heads=2,m=19,n=64,") + fields);
      const Plan plan = plan_of(device, tuned);
      const Workload workload = resized(tuned.workload, {{"m", kTokens}, {"n", kTokens}});
      Operands operands = make_operands(workload, 0);
      operands.set("x0", padded_causal_mask(kTokens, 70));
      Rig rig(*toolchain.backend, plan, toolchain.compiler->compile(plan.program), workload);
      EXPECT_EQ(rig.check({workload, operands, reference(workload, operands)}), std::nullopt)
          << key_of(workload) << " on " << name_of(device);
    }
  }
}

TEST(Attention, TakesEveryUsualDepthAndSomeOthers) {
  for (const Device& device : {host(), virtual_card("t4")}) {
    std::vector<SelftestCase> cases;
    for (const char* fields : {"depth=16,zeros=tensor,out=s8", "depth=48,qkv=u8,masks=heads", "depth=80,out=u8",
                               "depth=96,qkv=f32,p=f32,out=s8", "depth=128,qkv=u8,zeros=tensor,masks=pairs",
                               "depth=27,qkv=u8,zeros=tensor,out=s8", "depth=7,qkv=f32,p=f32"}) {
      SelftestCase& added = cases.emplace_back(masked(device, std::string("heads=2,m=21,n=40,") + fields));
      added.seed = cases.size();
    }
    expect_exact(device, cases);
  }
}

TEST(Attention, AnyConfigForLongRowsEqualsTheReference) {
  for (const Device& device : {host(), virtual_card("t4")}) {
    std::vector<SelftestCase> cases;
    for (const char* fields : {"zeros=tensor,out=s8,masks=pairs", "qkv=f32,p=f32"}) {
      const Workload workload = masked(device, std::string("m=50,n=1100,depth=64,") + fields).workload;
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
  const Device card = virtual_card("t4");
  for (const char* fields : {"depth=64,out=s8", "depth=32,qkv=u8,zeros=tensor", "depth=64,qkv=f32,p=f32"}) {
    const SelftestCase test = masked(card, std::string("heads=3,m=128,n=128,") + fields);
    const Attention attention = attention_of(test.workload);
    const virtual_gpu::Counters counters = counters_of(card, test, {.interleaved = true});
    EXPECT_EQ(counters.launches, 1) << fields;
    EXPECT_EQ(counters.global_store_bytes, attention.heads * attention.m * attention.depth * bytes_of(attention.out))
        << fields;
    EXPECT_EQ(counters.global_store_sectors * 32, counters.global_store_bytes) << fields;
    EXPECT_EQ(counters.shared_wavefronts, counters.shared_wavefronts_minimum) << fields;
  }
}

TEST(AttentionOnCuda, DefaultsUseTensorCoresAndDoNotSpill) {
  for (const auto& [card, fields] : {std::pair{"t4", "heads=12,m=128,n=128,depth=64,out=s8"},
                                     {"t4", "batch=8,heads=16,m=384,n=384,depth=64,qkv=u8,zeros=tensor,out=u8"},
                                     {"t4", "heads=12,m=1024,n=1024,depth=128,masks=pairs"},
                                     {"t4", "heads=12,m=128,n=128,depth=64,qkv=f32,p=f32"},
                                     {"a100", "batch=8,heads=12,m=197,n=197,depth=64,qkv=f32,p=f32"},
                                     {"h100", "heads=12,m=128,n=128,depth=32,out=s8"}}) {
    SCOPED_TRACE(text::format("{} on {}", fields, card));
    const Device device = parse_device(card);
    const SelftestCase test = masked(device, fields);
    const std::string code = inspect_binary({QTUNE_NVDISASM, "--print-code"}, device, test);
    EXPECT_THAT(code, HasSubstr(is_8bit(attention_of(test.workload).qkv) ? "IMMA" : "FFMA"));
    EXPECT_THAT(code, HasSubstr("LDG.E.128"));
    EXPECT_THAT(code, Not(HasSubstr(" STL")));
  }
}

#ifdef __x86_64__
TEST(AttentionOnCpu, LinksNothing) {
  for (const Isa isa : {Isa::portable, Isa::avx2, Isa::avx512_vnni}) {
    for (const char* fields : {"depth=128,zeros=tensor,masks=pairs", "depth=127,qkv=f32,p=f32"}) {
      const Device device{.model = "CPU", .isa = isa};
      const SelftestCase test = masked(device, std::string("m=128,n=128,") + fields);
      EXPECT_EQ(inspect_binary({QTUNE_NM, "--dynamic", "--undefined-only"}, device, test), "") << fields;
    }
  }
}
#endif

}  // namespace
}  // namespace qtune
