// A program as it was written for the first release: it is compiled against that release's header, and nothing else.
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <new>

#include "tests/deploy/fixtures/release-0.1.0/qtune.h"

namespace {

/// A struct with its size set, and no memory after its end: a library that reads a later version's members crashes.
template <class Struct>
Struct& at_end_of_memory() {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  auto* const pages =
      static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  EXPECT_EQ(mprotect(pages + page, page, PROT_NONE), 0);
  return *new (pages + page - sizeof(Struct)) Struct{.size = sizeof(Struct)};
}

#define ASSERT_OK(call) ASSERT_EQ(call, QTUNE_OK) << qtune_last_error()

TEST(Release, AProgramBuiltAgainstItsHeaderRuns) {
  auto& workload = at_end_of_memory<qtune_workload>();
  workload.a = workload.residual = QTUNE_U8;
  workload.w = workload.out = QTUNE_S8;
  workload.a_zero = QTUNE_ZERO_PER_TENSOR;
  workload.epilogue = QTUNE_BIAS_I32 | QTUNE_BIAS_F32 | QTUNE_CLAMP;
  workload.m = 16;
  workload.n = workload.k = 2;
  std::array<char, QTUNE_KEY_CAPACITY> key{};
  ASSERT_OK(qtune_workload_key(&workload, key.data(), key.size()));
  EXPECT_STREQ(key.data(), "dense:m=16,n=2,k=2,a=u8,a_zero=tensor,out=s8,epilogue=bias_i32+bias_f32+residual_u8+clamp");

  auto& options = at_end_of_memory<qtune_device_options>();
  options.name = "cpu";
  qtune_device* device = nullptr;
  const qtune_answer* answer = nullptr;
  qtune_plan* plan = nullptr;
  qtune_kernel* kernel = nullptr;
  ASSERT_OK(qtune_device_open(&options, &device));
  ASSERT_OK(qtune_lookup(nullptr, device, key.data(), 0, &answer));
  EXPECT_EQ(answer->source, QTUNE_DEFAULT);
  ASSERT_OK(qtune_plan_create(device, key.data(), answer->schedule, &plan));
  ASSERT_OK(qtune_kernel_load(plan, nullptr, &kernel));

  const std::array<std::uint8_t, 5> a{11, 12, 0, 13, 110};  // two rows, three elements apart
  const std::array<std::int8_t, 4> w{1, 2, 3, -4};
  const std::array<std::uint8_t, 4> residual{5, 6, 7, 8};
  const std::array<float, 2> w_scale{4, 8};
  const std::array<std::int32_t, 2> bias_i32{10, 20};
  const std::array<float, 2> bias_f32{2, -4};
  const std::uint8_t a_zero = 10;
  const float a_scale = 0.5F;
  const qtune_strides a_strides{.row = 3};
  std::array<std::int8_t, 4> out{};
  alignas(64) static std::array<char, 1 << 16> packed;
  alignas(64) static std::array<char, 1 << 16> workspace;

  auto& operands = at_end_of_memory<qtune_operands>();
  operands = {.size = sizeof operands,
              .m = 2,
              .a = a.data(),
              .w = w.data(),
              .residual = residual.data(),
              .out = out.data(),
              .packed = packed.data(),
              .workspace = workspace.data(),
              .a_strides = &a_strides,
              .a_scale = &a_scale,
              .a_zero = &a_zero,
              .w_scale = w_scale.data(),
              .bias_i32 = bias_i32.data(),
              .bias_f32 = bias_f32.data(),
              .w_scale_per_channel = 1,
              .residual_zero = 5,
              .out_zero = -1,
              .residual_scale = 6,
              .out_scale = 2,
              .lo = -50,
              .hi = 100};
  std::size_t workspace_bytes = 0;
  ASSERT_OK(qtune_plan_workspace(plan, &operands, &workspace_bytes));
  ASSERT_LE(workspace_bytes, workspace.size());
  ASSERT_LE(qtune_plan_describe(plan)->packed_bytes, packed.size());
  ASSERT_OK(qtune_kernel_launch(kernel, QTUNE_PACK, &operands, nullptr));
  ASSERT_OK(qtune_kernel_launch(kernel, QTUNE_RUN, &operands, &at_end_of_memory<qtune_executor>()));
  EXPECT_THAT(out, testing::ElementsAre((7 + 10) + 1 + 0 - 1, 2 * (-6 + 20) - 2 + 3 - 1, 100, -50));

  auto& launch = at_end_of_memory<qtune_launch>();
  ASSERT_OK(qtune_plan_launch(plan, QTUNE_RUN, 0, &operands, &launch));
  EXPECT_GE(launch.grid[0], 1);

  qtune_kernel_free(kernel);
  qtune_plan_free(plan);
  qtune_answer_free(answer);
  qtune_device_free(device);
}

}  // namespace
