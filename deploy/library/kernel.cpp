#include <memory>
#include <optional>

#include "base/format.h"
#include "deploy/library/boundary.h"
#include "deploy/library/device.h"
#include "deploy/library/kept_binary.h"
#include "deploy/library/plan.h"
#include "runtime/cpu/cpu_program.h"
#include "runtime/cpu/host_device.h"
#include "runtime/cuda/cuda_program.h"

using namespace qtune;
using namespace qtune::deploy;

struct qtune_kernel {  // NOLINT(readability-identifier-naming): C's name
  std::shared_ptr<const Launcher> launcher;
  std::optional<CpuProgram> on_cpu;
  std::optional<CudaProgram> on_gpu;
};

namespace {

Binary binary_of(const qtune_plan& plan, const qtune_binary* kept) {
  const qtune_binary binary = kept != nullptr ? sized(kept, "the binary") : plan.compiled();
  if (std::string_view(required(binary.program_id, "the binary's program_id")) != plan.info.program_id) {
    throw std::invalid_argument(text::format("the binary is of program {}, and the plan of {}; compile it again",
                                             binary.program_id, plan.info.program_id));
  }
  Binary copy{.code = {static_cast<const char*>(required(binary.code, "the binary's code")), binary.code_bytes},
              .ptx = binary.ptx != nullptr ? binary.ptx : ""};
  if (kept != nullptr) check_kept_binary(copy);
  return copy;
}

void run_range(void* work, std::int64_t begin, std::int64_t end) {
  if (begin < end) (*static_cast<const RangeBody*>(work))(begin, end);
}

}  // namespace

qtune_status qtune_kernel_load(const qtune_plan* plan, const qtune_binary* binary, qtune_kernel** kernel) {
  return create(kernel, [&] {
    auto loaded = std::make_unique<qtune_kernel>(required(plan, "the plan")->launcher);
    const Device& device = plan->device;
    if (device.target == Target::cuda) {
      loaded->on_gpu.emplace(cuda_driver(), plan->launcher->plan(), binary_of(*plan, binary));
    } else if (host_runs(device.isa)) {
      loaded->on_cpu.emplace(plan->launcher->plan(), binary_of(*plan, binary));
    } else {
      throw std::runtime_error(
          text::format("this CPU lacks {}; make the plan for the device 'cpu'", name_of(device.isa)));
    }
    return loaded;
  });
}

void qtune_kernel_free(qtune_kernel* kernel) { delete kernel; }

qtune_status qtune_kernel_launch(const qtune_kernel* kernel, qtune_phase phase, const qtune_operands* operands,
                                 const qtune_executor* executor) {
  return guarded([&] {
    const Call call = required(kernel, "the kernel")->launcher->bind(phase_from(phase), operands_from(operands));
    const qtune_executor on = executor != nullptr ? sized(executor, "the executor") : qtune_executor{};
    if (kernel->on_gpu) return call.run_on(*kernel->on_gpu, static_cast<CUstream>(on.stream));

    const auto parallel_for = [&](std::int64_t items, const RangeBody& body) {
      if (on.parallel_for == nullptr) return body(0, items);
      on.parallel_for(on.pool, items, run_range, const_cast<RangeBody*>(&body));
    };
    call.run_on(*kernel->on_cpu, ParallelFor(std::cref(parallel_for)));
  });
}
