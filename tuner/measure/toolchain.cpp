#include "tuner/measure/toolchain.h"

#include <tbb/blocked_range.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>

#include "base/format.h"
#include "runtime/compile_cache.h"
#include "runtime/cpu/cpu_backend.h"
#include "runtime/cpu/host_device.h"
#include "runtime/cuda/cuda_backend.h"

namespace qtune {
namespace {

ParallelFor tbb_parallel_for(int threads) {
  struct Pool {
    // Without this TBB would quietly give a device of many threads no more than there are cores.
    explicit Pool(int size)
        : allowance(tbb::global_control::max_allowed_parallelism, std::max(size, compile_jobs() + 1)), arena(size) {}

    tbb::global_control allowance;
    tbb::task_arena arena;
  };
  return [pool = std::make_shared<Pool>(threads)](std::int64_t items, const RangeBody& body) {
    pool->arena.execute([&] {
      tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, items),
                        [&](const tbb::blocked_range<std::int64_t>& range) { body(range.begin(), range.end()); });
    });
  };
}

void probe(Backend& backend, const Compiler& compiler, Target target) {
  const Plan plan{.program = {target == Target::cuda ? R"(extern "C" __global__ void probe() {})" : "void probe() {}"}};
  try {
    backend.load(plan, compiler.compile(plan.program));
  } catch (const LaunchError& error) {
    throw std::runtime_error(text::format(
        "the driver, for {}, refuses code from {}: {}; update the driver (525 or later for NVRTC 12, 580 for 13)",
        backend.hardware().driver, compiler.identity(), error.what()));
  }
}

}  // namespace

std::optional<Target> parse_target(const std::string& name) {
  for (const Target target : {Target::cpu, Target::cuda}) {
    if (name == name_of(target)) return target;
  }
  if (name == "auto") return std::nullopt;
  throw std::invalid_argument(text::format("'{}' is no target; use auto, cpu or cuda", name));
}

Device choose_device(const TargetChoice& choice) {
  try {
    if (choice.target != Target::cpu) return first_gpu();
  } catch (const NoGpu&) {
    if (choice.target) throw;
  }
  return host_device(choice.max_isa, choice.threads);
}

Toolchain open_toolchain(const Device& device) {
  std::unique_ptr<Compiler> compiler = open_compiler(device);
  std::unique_ptr<Backend> backend =
      device.target == Target::cuda ? open_cuda() : open_cpu(device, tbb_parallel_for(device.units));
  probe(*backend, *compiler, device.target);
  return {std::move(backend), with_cache(std::move(compiler), cache_settings_from_environment())};
}

int compile_jobs() { return default_threads(); }

}  // namespace qtune
