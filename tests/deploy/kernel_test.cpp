// libqtune's plans and kernels, through the shared library. This program links the virtual GPU, so that is the driver.
#include <gmock/gmock.h>

#include <atomic>
#include <cstdlib>
#include <qtune/qtune.hpp>
#include <random>
#include <thread>

#include "runtime/cpu/cpu_backend.h"
#include "runtime/cpu/host_device.h"
#include "runtime/cuda/cuda_backend.h"
#include "runtime/files.h"
#include "runtime/shared_library.h"
#include "tests/deploy/caller.h"
#include "tests/deploy/refusal.h"

namespace {
thread_local int allocations = 0;
}

// Every operator new ends here, the one that is hidden in the library too.
extern "C" void* __libc_malloc(std::size_t bytes);  // NOLINT: glibc's name
extern "C" void* malloc(std::size_t bytes) {        // NOLINT: and its parameter's is reserved
  ++allocations;
  return __libc_malloc(bytes);
}

namespace qtune::test {
namespace {

constexpr const char* kDense =
    "dense:m=24,n=40,k=72,a=u8,a_zero=tensor,w_zero=channel,out=s8,epilogue=bias_i32+bias_f32+residual_u8+clamp";
constexpr const char* kAttention = "batch_matmul:batch=2,heads=3,m=16,n=16,k=32,w_broadcast=heads,w_layout=nk,out=f32";

api::Plan plan_of(const std::string& device_name, const std::string& key) {
  const api::Device device(qtune_device_options{sizeof(qtune_device_options), device_name.c_str(), nullptr, "", 2});
  return {device, key, api::lookup({}, device, key)->schedule};
}

/// Backwards, one item at a time, on two threads.
void awkward_for(void* /*pool*/, std::int64_t items, qtune_range_body* body, void* work) {
  std::atomic<std::int64_t> left = items;
  const auto drain = [&] {
    for (std::int64_t end = 0; (end = left--) > 0;) body(work, end - 1, end);
  };
  const std::jthread helper(drain);
  drain();
}

class LibraryKernel : public testing::TestWithParam<std::string> {
 protected:
  LibraryKernel() {
    if (GetParam() == "cpu") return;
    std::unique_ptr<CudaBackend> gpu = open_cuda();
    executor.stream = gpu->stream();
    backend = std::move(gpu);
  }

  std::unique_ptr<Backend> backend = open_cpu(host_device(Isa::portable, 1), {});
  qtune_executor executor{.size = sizeof executor, .parallel_for = awkward_for};
};

INSTANTIATE_TEST_SUITE_P(On, LibraryKernel, testing::Values("cpu", "cuda"),
                         [](const auto& each) { return each.param; });

TEST_P(LibraryKernel, IsExactAtOtherSizesThanItWasMadeFor) {
  const std::vector<std::pair<std::string, std::vector<Sizes>>> cases{
      {kDense, {{{"m", 1}}, {{"m", 77}}}},
      {"dense:m=8,n=24,k=40,out=u8,epilogue=bias_f32+gelu", {{{"m", 5}}}},
      {"dense:m=8,n=24,k=40,weights=variable", {{{"m", 19}}}},
      {kAttention,
       {{{"batch", 1}, {"heads", 1}, {"m", 1}, {"n", 1}, {"k", 1}},
        {{"batch", 3}, {"heads", 2}, {"m", 21}, {"n", 37}, {"k", 70}}}},
      {"conv2d:size=6x5,channels=8,filters=12,kernel=3x3,pad=1,out=u8", {{{"batch", 3}}}}};
  for (const auto& [key, all_sizes] : cases) {
    const api::Plan plan = plan_of(GetParam(), key);
    const api::Kernel kernel(plan);
    for (const Sizes& sizes : all_sizes) {
      Caller caller(*backend, plan, key, sizes);
      kernel.pack(caller.operands, &executor);
      kernel.run(caller.operands, &executor);
      EXPECT_EQ(caller.difference(), std::nullopt) << key_of(caller.problem().workload);
    }
  }
}

TEST_P(LibraryKernel, TakesStridesAndOutlivesItsPlan) {
  const api::Kernel kernel(plan_of(GetParam(), kDense));
  Caller caller(*backend, plan_of(GetParam(), kDense), kDense, {{"m", 9}});
  const qtune_strides strides{.row = 72 + 5};
  Bytes spread(9 * strides.row);
  for (int row = 0; row < 9; ++row)
    std::copy_n(&caller.problem().operands.bytes("a")[row * 72], 72, &spread[row * strides.row]);
  caller.operands.a = caller.upload(spread);
  caller.operands.a_strides = &strides;
  kernel.pack(caller.operands, &executor);
  caller.operands.w = nullptr;
  kernel.run(caller.operands, &executor);
  EXPECT_EQ(caller.difference(), std::nullopt);
}

TEST_P(LibraryKernel, TakesAnOperandThatHasNoMemberByItsName) {
  constexpr const char* kKey = "dense:m=24,n=40,k=72,out=f32,epilogue=row_scale";
  const api::Plan plan = plan_of(GetParam(), kKey);
  const api::Kernel kernel(plan);
  Caller caller(*backend, plan, kKey, {{"m", 37}});
  const qtune_named_operand scales{"row_scale", caller.upload(caller.problem().operands.bytes("row_scale"))};
  caller.operands.named = &scales;
  caller.operands.named_count = 0;
  kernel.pack(caller.operands, &executor);
  EXPECT_THAT([&] { kernel.run(caller.operands, &executor); }, refused(QTUNE_BAD_ARGUMENT, "row_scale is null"));
  caller.operands.named_count = 1;
  kernel.run(caller.operands, &executor);
  EXPECT_EQ(caller.difference(), std::nullopt);
}

TEST_P(LibraryKernel, RunsWithoutAllocatingOrSynchronizing) {
  const api::Plan plan = plan_of(GetParam(), kDense);
  const api::Kernel kernel(plan);
  Caller caller(*backend, plan, kDense, {{"m", 40}});
  executor.parallel_for = [](void*, std::int64_t items, qtune_range_body* body, void* work) { body(work, 0, items); };
  const auto work = [&] {
    kernel.pack(caller.operands, &executor);
    kernel.run(caller.operands, &executor);
  };
  if (GetParam() == "cuda") {
    backend->stopwatch([] {}, work)();  // a graph, whose capture fails if anything waits or allocates on the card
  } else {
    allocations = 0;
    work();
    EXPECT_EQ(allocations, 0);
    plan_of("cpu", kDense);
    EXPECT_GT(allocations, 0);
  }
  EXPECT_EQ(caller.difference(), std::nullopt);
}

TEST_P(LibraryKernel, RefusesBadOperandsByName) {
  const api::Plan plan = plan_of(GetParam(), kDense);
  const api::Kernel kernel(plan);
  const Caller caller(*backend, plan, kDense, {{"m", 4}});
  static constexpr qtune_strides kBackwards{.row = -40};
  const std::vector<std::pair<void (*)(qtune_operands&), std::string>> faults{
      {[](auto& o) { o.m = 0; }, "size m is 0"},
      {[](auto& o) { o.m = INT64_MIN; }, "size m is -9"},
      {[](auto& o) { o.m = INT64_MAX; }, "size m is 9"},
      {[](auto& o) { o.m = (1LL << 31) / 72 + 1; }, "2147483664 elements in the activation"},
      {[](auto& o) { o.n = 41; }, "n is 41, but is no run-time size"},
      {[](auto& o) { o.bias_f32 = nullptr; }, "bias_f32 is null"},
      {[](auto& o) { o.packed = static_cast<char*>(o.packed) + 16; }, "packed is misaligned"},
      {[](auto& o) { o.out_strides = &kBackwards; }, "out_strides holds -40"},
      {[](auto& o) { o.out_scale = 0; }, "out_scale is 0"},
      {[](auto& o) { o.hi = 128; }, "hi is 128"},
      {[](auto& o) { o.size = 8; }, "the size of the operands is 8"}};
  for (const auto& [spoil, message] : faults) {
    qtune_operands operands = caller.operands;
    spoil(operands);
    EXPECT_THAT([&] { kernel.run(operands, &executor); }, refused(QTUNE_BAD_ARGUMENT, message));
  }
}

api::Kernel load_with(const api::Plan& plan, const std::string& code, const char* ptx) {
  const qtune_binary binary{sizeof binary, plan.info().program_id, code.data(), code.size(), ptx};
  return api::Kernel(plan, &binary);
}

std::string code_of(const qtune_binary& binary) { return {static_cast<const char*>(binary.code), binary.code_bytes}; }

/// As a caller's own compiler or tune build gives it.
std::string without_checksum(const std::string& code) { return code.substr(0, code.rfind("qtune-seal")); }

TEST_P(LibraryKernel, RefusesAKeptBinaryThatIsCutShortOrErased) {
  const api::Plan plan = plan_of(GetParam(), kDense);
  const qtune_binary& kept = plan.compile();
  const std::string bare = without_checksum(code_of(kept));
  std::mt19937 random(1);
  for (const std::string& whole : {code_of(kept), bare}) {
    EXPECT_NO_THROW(load_with(plan, whole, kept.ptx));
    std::vector<std::size_t> lengths{0, 3, 7, 55, 59, 63, 64, 4096, whole.size() - 1};
    while (lengths.size() < 100) lengths.push_back(random() % bare.size());
    for (const std::size_t length : lengths) {
      std::string cut = whole.substr(0, length);
      EXPECT_THAT([&] { load_with(plan, cut, kept.ptx); }, refused(QTUNE_BAD_ARGUMENT, "is damaged")) << length;
      if (length + 512 > bare.size()) continue;
      cut.resize(whole.size());
      EXPECT_THAT([&] { load_with(plan, cut, kept.ptx); }, refused(QTUNE_BAD_ARGUMENT, "is damaged")) << length;
    }
  }
}

TEST_P(LibraryKernel, RefusesAKeptBinaryWithAnyBitChanged) {
  const api::Plan plan = plan_of(GetParam(), kDense);
  const qtune_binary& kept = plan.compile();
  const std::size_t code_bytes = without_checksum(code_of(kept)).size();
  std::mt19937 random(1);
  const auto with_a_bit_flipped = [&](std::string bytes, std::size_t among) {
    char& byte = bytes[random() % among];
    byte = static_cast<char>(byte ^ 1 << random() % 7);
    return bytes;
  };
  for (int round = 0; round < 200; ++round) {
    const std::string code = with_a_bit_flipped(code_of(kept), round % 4 == 0 ? 256 : code_bytes);
    EXPECT_THAT([&] { load_with(plan, code, kept.ptx); }, refused(QTUNE_BAD_ARGUMENT, "is damaged")) << round;
  }
  if (kept.ptx == nullptr) return;
  const std::string ptx = with_a_bit_flipped(kept.ptx, std::string_view(kept.ptx).size());
  EXPECT_THAT([&] { load_with(plan, code_of(kept), ptx.c_str()); }, refused(QTUNE_BAD_ARGUMENT, "its PTX"));
}

TEST(LibraryPlan, RefusesSizesPastATensorOrAGrid) {
  const auto workspace = [](const char* device, const Sizes& sizes) {
    return [=] { plan_of(device, kAttention).workspace_bytes(sized_as(sizes)); };
  };
  const Sizes wide{{"batch", 1}, {"heads", 1}, {"m", 1}, {"n", 1 << 25}, {"k", 1}};
  EXPECT_NO_THROW(workspace("cpu", wide)());
  EXPECT_THAT(workspace("t4", wide), refused(QTUNE_BAD_ARGUMENT, "blocks along y"));
  EXPECT_NO_THROW(workspace("t4", {{"batch", INT32_MAX}, {"heads", 1}, {"m", 1}, {"n", 1}, {"k", 1}})());
  EXPECT_THAT(workspace("t4", {{"batch", 1 << 10}, {"heads", 2}, {"m", 1 << 10}, {"n", 1 << 10}, {"k", 1}}),
              refused(QTUNE_BAD_ARGUMENT, "2147483648 elements in the output"));
  EXPECT_THAT(workspace("cpu", {{"batch", INT32_MAX}, {"heads", INT32_MAX}, {"m", INT32_MAX}, {"n", 4}, {"k", 4}}),
              refused(QTUNE_BAD_ARGUMENT, "elements in the activation"));
}

TEST(LibraryPlan, IsAllThatAnotherRuntimeNeeds) {
  const api::Plan plan = plan_of("cpu", kDense);
  const qtune_plan_info& info = plan.info();
  const TemporaryFolder folder;
  for (std::size_t i = 0; i < info.header_count; ++i) {
    create_directories((folder.path() / info.header_names[i]).parent_path());
    write_file(folder.path() / info.header_names[i], info.header_texts[i]);
  }
  write_file(folder.path() / "k.cpp", info.source);
  const std::string build =
      "cd '" + folder.path().string() + "' && " QTUNE_COMPILER " -I. k.cpp -o k.so " + info.options;
  ASSERT_EQ(std::system(build.c_str()), 0);  // NOLINT(bugprone-command-processor): the options are a command line's

  const SharedLibrary library({folder.path() / "k.so"}, SharedLibrary::Lifetime::object);
  const std::unique_ptr<Backend> backend = open_cpu(host_device(Isa::portable, 1), {});
  Caller caller(*backend, plan, kDense, {{"m", 33}});
  for (const qtune_phase phase : {QTUNE_PACK, QTUNE_RUN}) {
    for (const qtune_launch& launch : plan.launches(phase, caller.operands)) {
      library.function<void(const void*, long long, long long)>(launch.kernel)(launch.arguments, 0, launch.grid[0]);
    }
  }
  EXPECT_EQ(caller.difference(), std::nullopt);
}

TEST(LibraryPlan, AKeptBinaryNeedsNoCompilerAndFitsOnlyItsPlan) {
  const api::Plan earlier = plan_of("cpu", kDense);
  const qtune_binary& kept = earlier.compile();
  setenv("CXX", "/no/compiler", 1);
  const api::Plan plan = plan_of("cpu", kDense);
  EXPECT_THAT([&] { plan.compile(); }, refused(QTUNE_FAILED, "/no/compiler"));
  EXPECT_THAT([&] { return api::Kernel(plan_of("cpu", kAttention), &kept); },
              refused(QTUNE_BAD_ARGUMENT, "compile it again"));

  const api::Kernel kernel(plan, &kept);
  unsetenv("CXX");
  const std::unique_ptr<Backend> backend = open_cpu(host_device(Isa::portable, 1), {});
  Caller caller(*backend, plan, kDense, {{"m", 3}});
  kernel.pack(caller.operands);
  kernel.run(caller.operands);
  EXPECT_EQ(caller.difference(), std::nullopt);
}

TEST(LibraryPlan, LoadsOnlyIntoAContext) {
  const api::Plan plan = plan_of("cuda", kDense);
  std::jthread([&] { EXPECT_THAT([&] { return api::Kernel(plan); }, refused(QTUNE_FAILED, "no CUDA context")); });
}

}  // namespace
}  // namespace qtune::test
