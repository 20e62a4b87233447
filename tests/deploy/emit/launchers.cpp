#include "tests/deploy/emit/launchers.h"

#include <algorithm>
#include <array>
#include <thread>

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
  const GivenOperands sizes(workload);
  kernels_choice choice{};
  require(*this, kernels_choose(launcher, &sizes.all, &choice));
  return choice;
}

std::optional<std::string> check_launcher(const Launchers& launchers, const kernels_module* loaded,
                                          const std::string& name, Backend& backend, const Workload& workload,
                                          Placement placement) {
  const kernels_launcher* const launcher = launchers.find(name);
  const auto* const gpu = dynamic_cast<CudaBackend*>(&backend);
  const kernels_executor executor{.stream = gpu != nullptr ? gpu->stream() : nullptr, .parallel_for = on_two_threads};

  const auto bind = [&](kernels_phase phase, kernels_operands operands) -> std::function<void()> {
    if (!has_constant_weights(workload)) operands.packed = nullptr;
    if (phase == KERNELS_RUN && has_constant_weights(workload)) operands.w = nullptr;
    const auto launch = [&, phase, operands] {
      require(launchers, launchers.kernels_launch(loaded, launcher, phase, &operands, &executor));
    };
    if (phase != KERNELS_RUN || placement.gap == 0) return launch;
    return [&backend, launch] { backend.stopwatch([] {}, launch)(); };  // on a GPU, through a graph
  };
  const kernels_choice choice = launchers.choose(launcher, workload);
  const Callable kernel{choice.packed_bytes, choice.workspace_bytes, bind};
  return Rig(backend, kernel, workload, placement).check(make_problem(workload, 1));
}

}  // namespace qtune::test
