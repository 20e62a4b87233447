#include <gmock/gmock.h>

#include <bit>

#include "runtime/cpu/host_device.h"
#include "runtime/files.h"
#include "tasks/operators/weight_pairs.h"
#include "templates/registry.h"
#include "tests/support/command.h"
#include "tests/templates/check_cases.h"
#include "tuner/measure/rig.h"

namespace qtune {
namespace {

const Registry& kRegistry = built_in_registry();

using testing::HasSubstr;
using testing::Not;

Device cpu(Isa isa) { return {.model = "CPU", .isa = isa, .units = 3}; }

std::string inspect(const test::Words& tool, const Workload& workload, Isa isa) {
  const TemporaryFolder folder;
  const Plan plan = kRegistry.make_plan(workload, cpu(isa), kRegistry.default_schedule(workload, cpu(isa)));
  write_file(folder.path() / "kernel.so", open_host_compiler(isa)->compile(plan.program).code);
  test::Words words = tool;
  words.emplace_back("kernel.so");
  const test::Finished finished = test::Command(words, folder.path()).finish();
  EXPECT_EQ(finished.status, 0) << finished.err;
  return finished.out;
}

class Cpu : public testing::TestWithParam<std::string> {
 protected:
  Isa isa = parse_isa(GetParam());
};

INSTANTIATE_TEST_SUITE_P(Each, Cpu, testing::ValuesIn(isa_names()), [](const auto& each) { return each.param; });

constexpr std::string_view kVnniModel = R"(
  #pragma once
  #include "templates/cpu/vector.inc"
  namespace qtune {
  __attribute__((noinline)) static void dot(Vector<u32>& sum, Vector<u32> a, Vector<u32> w) {
    for (int bit = 0; bit < 32; bit += 8) {
      sum += (a >> bit & 255) * bits_as<Vector<u32>>(bits_as<Vector<s32>>(w << (24 - bit)) >> 24);
    }
  }
  Vector<u32> load_widened(const u8*);
  })";

/// Without the instructions, everything around them is still run: on the same vectors, with models of them from Intel's
/// manual in their place.
void expect_exact_when_modelled(Isa isa, const std::vector<SelftestCase>& cases) {
  Device host = cpu(isa == Isa::avx_vnni ? Isa::avx2 : Isa::avx512);
  if (isa == Isa::amx) host.units = 1;
  const Toolchain toolchain = open_toolchain(host);
  const std::string amx_model = read_file(QTUNE_SOURCE_DIR "/tests/templates/amx_model.inc");
  for (const SelftestCase& each : cases) {
    Plan plan = kRegistry.make_plan(each.workload, cpu(isa), each.schedule);
    for (auto& [path, text] : plan.program.headers) {
      if (path == "templates/cpu/gemm/dot.inc") text = kVnniModel;
      if (path == "templates/cpu/gemm/tile_registers.inc") text = amx_model;
    }
    EXPECT_EQ(check_case(*toolchain.backend, each, plan, toolchain.compiler->compile(plan.program)), std::nullopt)
        << key_of(each.workload) << " " << to_string(each.schedule);
  }
}

TEST_P(Cpu, EqualsTheReference) {
  std::vector<SelftestCase> cases = sample_with_borders(cpu(isa), 3, 100 + static_cast<int>(isa));
  if (isa == Isa::amx) std::ranges::copy(default_cases(cpu(isa), kRareGeometry), std::back_inserter(cases));
  // With AMX the other templates give the kernels of avx512_vnni.
  std::erase_if(cases, [&](const SelftestCase& each) {
    return isa == Isa::amx && !each.schedule.template_name.ends_with("_amx");
  });
  if (host_runs(isa)) return expect_exact(cpu(isa), cases);
  if (!host_runs(isa <= Isa::avx_vnni ? Isa::avx2 : Isa::avx512)) GTEST_SKIP() << "this processor has no such vectors";
  expect_exact_when_modelled(isa, cases);
}

TEST(CpuDefaults, EqualTheReferenceOnRareGeometry) {
  const Device host = choose_device({.target = Target::cpu});
  expect_exact(host, default_cases(host, kRareGeometry));
}

#ifdef __x86_64__
TEST(CpuDefaults, LinkNothing) {
  for (const char* key : {"batch_matmul:heads=2,m=37,n=300,k=77,w=u8,out=s8",
                          "conv2d:size=40x40,channels=64,filters=70,kernel=3x3,pad=1,a=u8,out=f32",
                          "conv2d:size=40x40,channels=70,filters=70,kernel=3x3,pad=1,groups=70,layout=nchw"}) {
    for (const Isa isa : {Isa::portable, Isa::avx512_vnni, Isa::amx}) {
      EXPECT_EQ(inspect({QTUNE_NM, "--dynamic", "--undefined-only"}, parse_key(key), isa), "") << key;
    }
  }
}

// Left to itself, GCC narrows the outputs lane by lane, which takes longer than a shallow product.
TEST(CpuDefaults, NarrowOutputsAsVectors) {
  const Workload workload = parse_key("conv2d:size=56x56,channels=16,filters=96,kernel=1x1,out=s8");
  EXPECT_THAT(inspect({QTUNE_OBJDUMP, "--disassemble"}, workload, Isa::avx2), Not(HasSubstr("vpextrd")));
}

TEST(CpuDefaults, TakeBytesWithoutVnniIfThePairsOfWeightsAreNarrow) {
  for (const Isa isa : {Isa::avx2, Isa::avx512}) {
    const Workload workload = parse_key("dense:m=37,n=64,k=128,w_pairs=narrow");
    EXPECT_THAT(inspect({QTUNE_OBJDUMP, "--disassemble"}, workload, isa), HasSubstr("vpmaddubsw"));
  }
}

TEST(WeightPairs, AreNeighboursAlongKWhoseSumIsBounded) {
  const auto is_narrow = [](const char* key, const std::vector<std::int8_t>& weights) {
    return are_pairs_narrow(product_of(parse_key(key)), weights);
  };
  EXPECT_TRUE(is_narrow("dense:m=1,n=2,k=2", {127, -128, 1, 0}));
  EXPECT_FALSE(is_narrow("dense:m=1,n=2,k=2", {127, 0, 2, 0}));
  EXPECT_FALSE(is_narrow("dense:m=1,n=2,k=2", {0, -128, 0, -1}));
  EXPECT_TRUE(is_narrow("dense:m=1,n=2,k=2,w_layout=nk", {127, 0, 2, 0}));
  EXPECT_FALSE(is_narrow("dense:m=1,n=2,k=2,w_layout=nk", {0, 0, 100, 29}));
  EXPECT_TRUE(is_narrow("conv2d:size=4,channels=2,filters=1,kernel=1x3", {99, 99, 99, 0, 0, 0}));
  EXPECT_FALSE(is_narrow("conv2d:size=4,channels=2,filters=1,kernel=1x3", {0, 0, 99, 0, 0, 99}));
  for (const char* key : {"dense:m=1,n=2,k=3", "dense:m=1,n=2,k=2,w_zero=tensor", "batch_matmul:m=1,n=2,k=2",
                          "conv2d:size=4,channels=6,filters=2,kernel=1,groups=2"}) {
    EXPECT_THROW(parse_key(std::string(key) + ",w_pairs=narrow"), std::invalid_argument) << key;
  }
}

TEST_P(Cpu, LinksNothingAndNeverSaturates) {
  const Workload workload = parse_key("dense:m=37,n=301,k=777,w=u8,w_zero=channel,out=f16,epilogue=residual_f32");
  EXPECT_EQ(inspect({QTUNE_NM, "--dynamic", "--undefined-only"}, workload, isa), "");
  // A unique symbol keeps a kernel loaded for ever, and the next that gets its path would be taken for it.
  EXPECT_THAT(inspect({QTUNE_NM, "--dynamic"}, workload, isa), Not(HasSubstr(" u ")));
  const std::string code = inspect({QTUNE_OBJDUMP, "--disassemble", "--no-show-raw-insn"}, workload, isa);
  EXPECT_THAT(code, Not(HasSubstr("pmaddubsw")));
  EXPECT_THAT(code, Not(HasSubstr("vpdpbusds")));
  EXPECT_EQ(code.find("vpdpbusd") != std::string::npos, isa == Isa::avx_vnni || isa >= Isa::avx512_vnni);
  EXPECT_EQ(code.find("tdpbssd") != std::string::npos, isa == Isa::amx);
  EXPECT_EQ(code.find("{vex} vpdpbusd") != std::string::npos, isa == Isa::avx_vnni);
}

// ONNX Runtime shapes the registers once for each thread, and counts on them afterwards.
TEST(CpuAmx, LeavesTheRegistersShapedAsItFoundThem) {
  if (!host_runs(Isa::amx)) GTEST_SKIP() << "this processor lacks it";
  alignas(64) std::array<std::uint8_t, 64> before{1};
  alignas(64) std::array<std::uint8_t, 64> after{};
  before[16] = 24;
  before[48] = 5;
  asm volatile("ldtilecfg %0" : : "m"(before));
  const Device device{.model = "CPU", .isa = Isa::amx};
  const Workload workload = parse_key("dense:m=32,n=32,k=128");
  expect_exact(device, {{workload, kRegistry.default_schedule(workload, device), 0}});
  asm volatile("sttilecfg %0\n\ttilerelease" : "=m"(after));
  EXPECT_EQ(after, before);
}

// The model above cannot tell which operand the real instruction takes as unsigned. The compiler's intrinsic can.
TEST(CpuVnni, OrdersItsOperandsAsTheIntrinsicDoes) {
  for (const Isa isa : {Isa::avx_vnni, Isa::avx512_vnni}) {
    const Workload workload = workload_of({.shape = Dense{}});
    Program program = kRegistry.make_plan(workload, cpu(isa), kRegistry.default_schedule(workload, cpu(isa))).program;
    program.source += R"(
      extern "C" void *malloc(unsigned long), free(void*);  // which a freestanding <immintrin.h> lacks
      #include <immintrin.h>
      using V = qtune::Vector<unsigned>;
      extern "C" V ours(V sum, V a, V w) { return qtune::dot(sum, a, w), sum; }
      #ifdef __AVX512VNNI__
      extern "C" V theirs(V sum, V a, V w) { return (V)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)w); }
      #else
      extern "C" V theirs(V sum, V a, V w) { return (V)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)w); }
      #endif)";
    const TemporaryFolder folder;
    write_file(folder.path() / "kernel.so", open_host_compiler(isa)->compile(program).code);
    const auto instruction = [&](const std::string& function) {
      const std::string code =
          test::Command({QTUNE_OBJDUMP, "--disassemble=" + function, "kernel.so"}, folder.path()).finish().out;
      const std::size_t at = code.find("vpdpbusd");
      return code.substr(at, code.find('\n', at) - at);
    };
    EXPECT_EQ(instruction("ours"), instruction("theirs"));
  }
}
#endif

// 2^-24 (1 - 2^-46) + (1 + 2^-23) is just under a tie of floats, and exactly on it once rounded to a double.
TEST_P(Cpu, RoundsAMultiplyAddOnce) {
  if (!host_runs(isa)) GTEST_SKIP() << "this processor lacks it";
  const Workload workload = parse_key("dense:m=1,n=1,k=1,out=f32,epilogue=bias_i32+bias_f32");
  const float bias = 1 + 0x1p-23F;
  const auto expected = std::bit_cast<std::array<std::uint8_t, 4>>(bias);
  Operands operands;
  operands.set("a", Bytes(1));
  operands.set("w", Bytes(1));
  operands.set_scalar("a_scale", 1.0F);
  operands.set_scalar("w_scale", 0x1p-47F * bias);
  operands.set_scalar("w_scale_per_channel", 0);
  operands.set_scalar("bias_i32", (1 << 23) - 1);
  operands.set_scalar("bias_f32", bias);
  const Problem problem{workload, operands, {expected.begin(), expected.end()}};
  const Toolchain toolchain = open_toolchain(cpu(isa));
  const Plan plan = kRegistry.make_plan(workload, cpu(isa), kRegistry.default_schedule(workload, cpu(isa)));
  EXPECT_EQ(Rig(*toolchain.backend, plan, toolchain.compiler->compile(plan.program), workload).check(problem),
            std::nullopt);
}

TEST_P(Cpu, WrapsItsSums) {
  if (!host_runs(isa)) GTEST_SKIP() << "this processor lacks it";
  const Workload workload = parse_key("dense:m=3,n=5,k=70001,a=u8,w=u8");
  expect_exact(cpu(isa), {{workload, kRegistry.default_schedule(workload, cpu(isa)), 0}});
}

}  // namespace
}  // namespace qtune
