#include "runtime/device.h"

#include <gtest/gtest.h>

#include "runtime/compiler.h"
#include "runtime/cpu/host_device.h"

namespace qtune {
namespace {

TEST(Device, ThePresetIsWhatARealT4Reports) {
  EXPECT_EQ(parse_device("t4"), (Device{.target = Target::cuda, .model = "Tesla T4", .sm = 75, .units = 40}));
  EXPECT_EQ(name_of(parse_device("t4")), "Tesla T4/sm_75/40sm");
}

TEST(Device, PresetsAreFoundByTheCardsNameTooButAVgpuIsAnotherDevice) {
  EXPECT_EQ(name_of(parse_device("a10g")), "NVIDIA A10G/sm_86/80sm");
  EXPECT_EQ(name_of(parse_device("h200")), "NVIDIA H200/sm_90/132sm");
  EXPECT_EQ(parse_device("NVIDIA H200"), parse_device("h200"));
  EXPECT_EQ(parse_device("GRID T4-16Q/sm_75/40sm"),
            (Device{.target = Target::cuda, .model = "GRID T4-16Q", .sm = 75, .units = 40}));
}

TEST(Device, NamesReadBack) {
  const Device slashed{.model = "AMD Ryzen 7 PRO 7840U w/ Radeon", .isa = Isa::avx512_vnni, .units = 16};
  for (const Device& device : {slashed, host_device(Isa::avx512_vnni, 0), parse_device("h100")}) {
    EXPECT_EQ(parse_device(name_of(device)), device);
  }
  for (const char* name : {"", "T4", "x/sm_75/0sm", "x/sm75/4sm", "x/sse/4t", "x/avx2/4", "avx2/4t"}) {
    EXPECT_THROW(parse_device(name), std::invalid_argument) << name;
  }
}

TEST(Device, TheCapAndTheThreadsArePartOfIt) {
  EXPECT_TRUE(name_of(host_device(Isa::portable, 3)).ends_with("/portable/3t"));
  EXPECT_EQ(host_device(Isa::avx2, 1).isa, host_runs(Isa::avx2) ? Isa::avx2 : Isa::portable);
}

TEST(Compilers, TellABadProgramFromABrokenEnvironment) {
  for (const Device& device : {parse_device("t4"), host_device(Isa::avx2, 1)}) {
    const auto compiler = open_compiler(device);
    EXPECT_THROW(compiler->compile({"#include \"a/b.h\"\n", {{"a/b.h", "static_assert(false);"}}}), CompileError);
    EXPECT_TRUE(compiler->compile({"#include \"a/b.h\"\n", {{"a/b.h", ""}}}).code.starts_with("\177ELF"));
  }
}

TEST(Compilers, ACardNewerThanNvrtcGetsItsNewestPtx) {
  const std::string ptx = open_nvrtc(990)->compile({"__global__ void empty() {}"}).ptx;
  EXPECT_NE(ptx.find(".target sm_12"), std::string::npos);
}

}  // namespace
}  // namespace qtune
