#include "deploy/library/plan.h"

#include <bit>
#include <cstddef>
#include <cstring>
#include <memory>

#include "base/format.h"
#include "deploy/library/boundary.h"
#include "deploy/library/device.h"
#include "deploy/library/kept_binary.h"
#include "runtime/compile_cache.h"
#include "runtime/hash.h"
#include "tasks/key.h"
#include "templates/registry.h"

using namespace qtune;
using namespace qtune::deploy;

std::string deploy::program_id_of(const Plan& plan, const Device& device) {
  return hash_of({hash_of(plan.program), compile_options(device)});
}

kernels_operands deploy::operands_from(const qtune_operands* given) {
  static_assert(offsetof(qtune_operands, named_count) == offsetof(kernels_operands, named_count));
  return std::bit_cast<kernels_operands>(sized(given, "the operands", offsetof(qtune_operands, named)));
}

kernels_phase deploy::phase_from(qtune_phase phase) {
  if (phase == QTUNE_PACK || phase == QTUNE_RUN) return phase == QTUNE_PACK ? KERNELS_PACK : KERNELS_RUN;
  throw std::invalid_argument("the phase is unknown; give QTUNE_PACK or QTUNE_RUN");
}

qtune_plan::qtune_plan(const Workload& workload, const Device& target, Plan made)
    : device(target),
      launcher(std::make_shared<Launcher>(workload, std::move(made), target.target)),
      options_(compile_options(target)) {
  const Plan& plan = launcher->plan();
  program_id_ = program_id_of(plan, device);
  for (const auto& [path, text] : plan.program.headers) {
    // NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): each is a whole string literal
    header_names_.push_back(path.data());
    header_texts_.push_back(text.data());
    // NOLINTEND(bugprone-suspicious-stringview-data-usage)
  }
  info = {.size = sizeof info,
          .program_id = program_id_.c_str(),
          .source = plan.program.source.c_str(),
          .header_count = header_names_.size(),
          .header_names = header_names_.data(),
          .header_texts = header_texts_.data(),
          .options = options_.c_str(),
          .packed_layout = plan.packed_layout.c_str(),
          .packed_bytes = launcher->packed_bytes(),
          .alignment = c::kAlignment,
          .launch_count = {plan.pack.size(), plan.run.size()}};
}

const qtune_binary& qtune_plan::compiled() const {
  const std::scoped_lock lock(compiling_);
  if (!binary_) {
    binary_ = with_cache(open_compiler(device), cache_settings_from_environment())->compile(launcher->plan().program);
    binary_->code = sealed_code(*binary_);
    binary_view_ = {sizeof binary_view_, info.program_id, binary_->code.data(), binary_->code.size(),
                    binary_->ptx.empty() ? nullptr : binary_->ptx.c_str()};
  }
  return binary_view_;
}

qtune_status qtune_plan_create(const qtune_device* device, const char* key, const char* schedule, qtune_plan** plan) {
  return create(plan, [&] {
    const Device& target = required(device, "the device")->device;
    const Workload workload = parse_key(required(key, "the key"), device->registry.operators());
    Plan made = device->registry.make_plan(workload, target, parse_schedule(required(schedule, "the schedule")));
    return std::make_unique<qtune_plan>(workload, target, std::move(made));
  });
}

void qtune_plan_free(qtune_plan* plan) { delete plan; }

const qtune_plan_info* qtune_plan_describe(const qtune_plan* plan) { return plan != nullptr ? &plan->info : nullptr; }

qtune_status qtune_plan_compile(const qtune_plan* plan, const qtune_binary** binary) {
  return guarded([&] {
    *required(binary, "the address for the result") = nullptr;
    *binary = &required(plan, "the plan")->compiled();
  });
}

qtune_status qtune_plan_workspace(const qtune_plan* plan, const qtune_operands* operands, size_t* bytes) {
  return guarded([&] {
    *required(bytes, "the address for the result") =
        required(plan, "the plan")->launcher->workspace_bytes(operands_from(operands));
  });
}

qtune_status qtune_plan_launch(const qtune_plan* plan, qtune_phase phase, size_t index, const qtune_operands* operands,
                               qtune_launch* launch) {
  return guarded([&] {
    const Call call = required(plan, "the plan")->launcher->bind(phase_from(phase), operands_from(operands));
    if (index >= call.launch_count()) {
      throw std::invalid_argument(text::format("there is no launch {}; this phase has {}", index, call.launch_count()));
    }
    const Grid grid = call.grid(index);
    *launch = {.size = sized(launch, "the launch").size,
               .kernel = call.launch(index).kernel.c_str(),
               .grid = {grid.x, grid.y, grid.z},
               .threads = call.launch(index).threads,
               .shared_bytes = call.launch(index).shared_bytes,
               .argument_bytes = call.argument_bytes()};
    std::memcpy(launch->arguments, call.argument(), call.argument_bytes());
  });
}
