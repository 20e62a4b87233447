#include "tests/deploy/emit/launchers.h"

#include <algorithm>
#include <array>
#include <thread>

#include "deploy/library/sizes.h"
#include "runtime/cuda/cuda_backend.h"
#include "tests/support/command.h"
#include "tuner/measure/rig.h"

namespace qtune::test {
namespace {

std::string compile(const std::filesystem::path& folder) {
  const Finished finished = Command({QTUNE_SYSTEM_CC, "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion",
                                     "-shared", "-fPIC", "-Wl,--no-undefined", "kernels.c", "-ldl", "-o", "kernels.so"},
                                    folder, {{"PATH", "/usr/bin:/bin"}})
                                .finish();
  if (finished.status != 0 || !finished.err.empty()) throw std::runtime_error(finished.err);
  return absolute(folder / "kernels.so");
}

void require(const Launchers& launchers, kernels_status status) {
  if (status != KERNELS_OK) throw std::runtime_error(launchers.kernels_last_error());
}

void on_two_threads(void*, std::int64_t items, kernels_range_body* body, void* work) {
  const std::jthread other(body, work, 0, items / 2);
  body(work, items / 2, items);
}

using Call = std::function<void(std::string_view phase, const Arguments& arguments)>;

/// A device whose every launch is `call`, so that a Rig can drive a launcher as it does a plan.
class Diverted final : public Backend {
 public:
  Diverted(Backend& real, Call call) : real_(real), call_(std::move(call)) {}

  std::unique_ptr<Module> load(const Plan&, const Binary&) override {
    struct Caller final : Module {
      explicit Caller(Call to) : call(std::move(to)) {}
      void launch(std::span<const Launch> launches, const Arguments& with) override { call(launches[0].kernel, with); }
      Call call;
    };
    return std::make_unique<Caller>(call_);
  }

  const Device& device() const override { return real_.device(); }
  Hardware hardware() const override { return real_.hardware(); }
  std::size_t cache_bytes() const override { return real_.cache_bytes(); }
  Conditions conditions() override { return real_.conditions(); }
  Memory allocate(std::size_t bytes) override { return real_.allocate(bytes); }
  void upload(std::uint8_t* to, std::span<const std::uint8_t> from) override { real_.upload(to, from); }
  void download(std::span<std::uint8_t> to, const std::uint8_t* from) override { real_.download(to, from); }
  void copy(std::uint8_t* to, const std::uint8_t* from, std::size_t bytes) override { real_.copy(to, from, bytes); }
  void fill(std::uint8_t* to, std::uint8_t value, std::size_t bytes) override { real_.fill(to, value, bytes); }
  void synchronize() override { real_.synchronize(); }
  Stopwatch stopwatch(std::function<void()> prepare, std::function<void()> work) override {
    return real_.stopwatch(std::move(prepare), std::move(work));
  }

 private:
  Backend& real_;
  Call call_;
};

kernels_operands operands_of(const Workload& workload, const Arguments& from) {
  kernels_operands to = sizes_of(workload);
  to.a = from.a;
  to.w = from.w;
  to.residual = from.residual;
  to.out = from.out;
  to.packed = workload.constant_weights ? from.packed : nullptr;
  to.workspace = from.workspace;
  to.a_scale = from.a_scale;
  to.a_zero = from.a_zero;
  to.w_scale = from.w_scale;
  to.w_zero = from.w_zero;
  to.bias_i32 = from.bias_i32;
  to.bias_f32 = from.bias_f32;
  to.w_scale_per_channel = from.w_scale_stride;
  to.residual_zero = from.residual_zero;
  to.out_zero = from.out_zero;
  to.residual_scale = from.residual_scale;
  to.out_scale = from.out_scale;
  to.lo = from.lo;
  to.hi = from.hi;
  return to;
}

}  // namespace

Launchers::Launchers(const std::filesystem::path& folder)
    : library({compile(folder)}, SharedLibrary::Lifetime::object) {}

std::shared_ptr<kernels_module> Launchers::load() const {
  kernels_module* loaded = nullptr;
  require(*this, kernels_load(&loaded));
  return {loaded, kernels_free};
}

const kernels_launcher* Launchers::find(const std::string& name) const {
  const kernels_launcher* launcher = nullptr;
  require(*this, kernels_find(name.c_str(), &launcher));
  return launcher;
}

kernels_choice Launchers::choose(const kernels_launcher* launcher, const Workload& workload) const {
  const kernels_operands sizes = sizes_of(workload);
  kernels_choice choice{};
  require(*this, kernels_choose(launcher, &sizes, &choice));
  return choice;
}

kernels_operands sizes_of(const Workload& workload) {
  Arguments sizes{};
  for (const auto& [name, size] : run_time_sizes(op_of(workload))) sizes.*size = arguments_of(workload).*size;
  return {.batch = sizes.batch, .heads = sizes.heads, .m = sizes.m, .n = sizes.n, .k = sizes.k};
}

std::optional<std::string> check_launcher(const Launchers& launchers, const kernels_module* loaded,
                                          const std::string& name, Backend& backend, const Workload& workload,
                                          Placement placement) {
  const kernels_launcher* const launcher = launchers.find(name);
  const auto* const gpu = dynamic_cast<CudaBackend*>(&backend);
  const kernels_executor executor{.stream = gpu != nullptr ? gpu->stream() : nullptr, .parallel_for = on_two_threads};

  Diverted diverted(backend, [&](std::string_view phase, const Arguments& arguments) {
    const auto convert = [](const Strides& from) { return kernels_strides{from.batch, from.head, from.row}; };
    const std::array strides{convert(arguments.a_stride), convert(arguments.w_stride),
                             convert(arguments.residual_stride), convert(arguments.out_stride)};
    kernels_operands operands = operands_of(workload, arguments);
    if (placement.gap != 0 || placement.interleaved) {
      operands.a_strides = strides.data();
      operands.w_strides = &strides[1];
      operands.residual_strides = &strides[2];
      operands.out_strides = &strides[3];
    }
    if (phase == "run" && workload.constant_weights) operands.w = nullptr;
    const auto launch = [&] {
      const kernels_phase which = phase == "run" ? KERNELS_RUN : KERNELS_PACK;
      require(launchers, launchers.kernels_launch(loaded, launcher, which, &operands, &executor));
    };
    if (phase == "run" && placement.gap != 0) backend.stopwatch([] {}, launch)();
    if (phase != "run" || placement.gap == 0) launch();
  });

  const kernels_choice choice = launchers.choose(launcher, workload);
  Plan plan{.packed_bytes = {static_cast<std::int64_t>(choice.packed_bytes)},
            .workspace_bytes = {static_cast<std::int64_t>(choice.workspace_bytes)}};
  plan.pack.push_back({"pack"});
  plan.run.push_back({"run"});
  return Rig(diverted, plan, {}, workload, placement).check(make_problem(workload, 1));
}

}  // namespace qtune::test
