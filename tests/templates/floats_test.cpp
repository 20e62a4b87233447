// Kernels of f32 products, and of products with a formula. cpu_test.cpp and cuda_test.cpp sample their spaces.
#include <gmock/gmock.h>

#include <bit>
#include <regex>

#include "tests/templates/inspection.h"

namespace qtune {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kFloats = ",a=f32,w=f32,out=f32";
const std::string kChannelFormula = ",formula=mul(gelu(mul(x;c0));x0.f32[channel])";
const std::string kElementFormula = ",formula=fma(tanh(x);x0.f32[channel];mul(real(x1.u8[element]);c0))";

TEST(FloatKernels, EqualTheReferenceOnRareGeometry) {
  const std::array keys{
      // A first layer, whose rows of taps are runs; and runs whose ends are both padding, around an image.
      "conv2d:size=19x23,channels=3,filters=20,kernel=7x7,stride=2,pad=3,epilogue=bias_f32+clamp",
      "conv2d:size=3x1,channels=8,filters=8,kernel=3x5,pad=2",
      // Phases without taps, and phases without outputs.
      "conv2d_transpose:size=3x1,channels=16,filters=8,kernel=1x2,stride=3x5,epilogue=bias_f32",
      "batch_matmul:heads=3,m=19,n=36,k=40,w_layout=nk,epilogue=row_scale",
  };
  for_every_device([&](const Device& device) {
    std::vector<SelftestCase> cases(keys.size());
    std::ranges::transform(keys, cases.begin(), [&](const char* key) { return case_of(device, key + kFloats); });
    expect_exact(device, cases);
  });
}

// Pieces of K that end within a tap, and several panels and blocks of rows whose sums wait between them.
TEST(FloatKernels, KeepTheOrderOfKAcrossPieces) {
  const Config pieces{{"block_k", 64}, {"block_m", 2}, {"block_n", 2}, {"tile_m", 5}, {"vectors", 2}};
  expect_exact(host(), {case_of(host(), "conv2d:size=6x7,channels=37,filters=90,kernel=3x3,pad=1" + kFloats, pieces),
                        case_of(host(), "dense:m=23,n=90,k=301" + kFloats, pieces)});
}

// The product underflows to -0, which a further term of +0 x +0, as might fill up a tile of K, would turn into +0.
TEST(FloatKernels, KeepTheSignOfZero) {
  for_every_device([&](const Device& device) {
    const SelftestCase test = case_of(device, "dense:m=1,n=1,k=1,epilogue=bias_f32" + kFloats);
    Operands operands = make_operands(test.workload, 0);
    operands.set_scalar("a", 1e-30F);
    operands.set_scalar("w", -1e-30F);
    operands.set_scalar("bias_f32", -0.0F);
    const auto minus_zero = std::bit_cast<std::array<std::uint8_t, 4>>(-0.0F);
    const Toolchain toolchain = open_toolchain(device);
    const Plan plan = plan_of(device, test);
    Rig rig(*toolchain.backend, plan, toolchain.compiler->compile(plan.program), test.workload);
    EXPECT_EQ(rig.check({test.workload, operands, {minus_zero.begin(), minus_zero.end()}}), std::nullopt);
  });
}

TEST(FloatKernels, LinkNothingAndTakeOneLaunch) {
  const std::string fields = kFloats + kElementFormula;
  for (const char* key : {"dense:m=37,n=300,k=777", "conv2d:size=40x40,channels=200,filters=70,kernel=3x3,pad=1"}) {
    const SelftestCase test = case_of(host(), key + fields);
    EXPECT_EQ(inspect_binary({QTUNE_NM, "--dynamic", "--undefined-only"}, host(), test), "") << key;
    EXPECT_EQ(plan_of(host(), test).run.size(), 1) << key;
  }
}

TEST(FloatKernels, MoveWholeChunksWithoutBankConflicts) {
  const Device card = virtual_card("t4");
  const auto tile = [](int tile_m, int tile_n, int tile_k, int thread_m, int thread_n) {
    return Config{
        {"tile_m", tile_m}, {"tile_n", tile_n}, {"tile_k", tile_k}, {"thread_m", thread_m}, {"thread_n", thread_n}};
  };
  for (const Config& config : {tile(128, 64, 8, 8, 8), tile(32, 16, 16, 4, 4), tile(32, 32, 32, 2, 8)}) {
    const auto counters = counters_of(card, case_of(card, "dense:m=128,n=64,k=512" + kFloats, config));
    EXPECT_EQ(counters.shared_wavefronts, counters.shared_wavefronts_minimum) << to_string(config);
    EXPECT_LT(counters.narrow_load_bytes, counters.global_load_bytes / 20) << to_string(config);  // the scales
    EXPECT_EQ(counters.narrow_store_bytes, 0) << to_string(config);
    EXPECT_EQ(counters.global_store_sectors * 32, counters.global_store_bytes) << to_string(config);
  }
}

// Left to itself, ptxas moves the next tile's loads down into the multiply-adds that ought to cover them.
TEST(FloatKernels, LoadTheNextTileBeforeTheBarrierAndDoNotSpill) {
  const Device t4 = parse_device("t4");
  for (const char* key : {"dense:m=128,n=3072,k=768", "conv2d:size=56x56,channels=64,filters=64,kernel=3x3,pad=1"}) {
    const std::string code = inspect_binary({QTUNE_NVDISASM, "--print-code"}, t4, case_of(t4, key + kFloats));
    EXPECT_THAT(code, Not(HasSubstr(" STL"))) << key;
    // The code in letters, without repeats: Load, Barrier, Ffma and Jump.
    std::string outline;
    const std::regex opcode(" (LDG|BAR|FFMA|BRA)\\b");
    for (std::sregex_iterator found(code.begin(), code.end(), opcode), end; found != end; ++found) {
      const char letter = (*found)[1] == "BRA" ? 'J' : (*found)[1].str().front();
      if (!outline.ends_with(letter)) outline += letter;
    }
    EXPECT_THAT(outline, HasSubstr("LBFJ")) << key;
    EXPECT_THAT(outline, Not(HasSubstr("BFL"))) << key;
  }
}

TEST(ProductFormulas, EqualTheReferenceInEachKindOfKernel) {
  const std::array keys{
      "dense:m=7,n=41,k=128,a=u8,a_zero=tensor,out=s8,epilogue=bias_f32+residual_s8+clamp" + kElementFormula,
      "batch_matmul:heads=3,m=19,n=21,k=64,out=u8" + kChannelFormula,
      "conv2d:size=5x6,channels=8,filters=22,kernel=3x3,pad=1,groups=2,layout=nchw4c,out=f16" + kElementFormula,
      "conv2d:size=5x6,channels=24,filters=24,kernel=3x3,groups=24,out=u8" + kElementFormula,
      "conv2d:size=5x6,channels=24,filters=24,kernel=3x3,pad=1,groups=24" + kFloats + kElementFormula,
  };
  std::array<const char*, keys.size()> texts{};
  std::ranges::transform(keys, texts.begin(), &std::string::c_str);
  expect_exact(host(), default_cases(host(), texts));

  const Device card = virtual_card("t4");
  std::vector<SelftestCase> cases = default_cases(card, texts);
  for (const int launches : {1, 2}) {
    cases.push_back(case_of(card, "dense:m=17,n=43,k=2000,out=s8" + kElementFormula,
                            {{"split_k", 4}, {"launches", launches}, {"stages", 2}}));
  }
  expect_exact(card, cases);
}

TEST(ProductFormulas, OfBertDoNotSpill) {
  const Device t4 = parse_device("t4");
  for (const char* rows : {"128", "1024"}) {
    const std::string key = std::string("dense:n=3072,k=768,a_zero=tensor,out=s8,epilogue=bias_f32,m=") + rows;
    const std::string code = inspect_binary({QTUNE_NVDISASM, "--print-code"}, t4, case_of(t4, key + kChannelFormula));
    EXPECT_THAT(code, HasSubstr("IMMA"));
    EXPECT_THAT(code, Not(HasSubstr(" STL"))) << rows;
  }
}

}  // namespace
}  // namespace qtune
