#include "deploy/library/binding.h"

#include <algorithm>
#include <stdexcept>

#include "tasks/dimensions.h"
#include "base/format.h"

namespace qtune::deploy {
namespace {

/// The pointer if it is `used`, and otherwise null, so that no kernel comes to depend on what it was not promised.
template <class Pointee>
Pointee* checked(const char* name, Pointee* pointer, bool used, std::int64_t alignment = alignof(float)) {
  if (!used) return nullptr;
  if (pointer == nullptr)
    throw std::invalid_argument(text::format("the operand {} is null; this workload needs it", name));
  if (reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0) return pointer;
  throw std::invalid_argument(text::format("the operand {} is misaligned; align it to {} bytes", name, alignment));
}

void require_within(const char* name, double value, Type type) {
  if (!is_8bit(type) || (value >= lowest_of(type) && value <= highest_of(type))) return;
  throw std::invalid_argument(
      text::format("the operand {} is {}; give a value in the range of {}", name, value, name_of(type)));
}

/// `tight` has no stride along an axis that has one element, be that by its size or by a broadcast.
Strides strides_of(const char* name, const qtune_strides* given, const Strides& tight) {
  constexpr std::int64_t kMaxStride = std::int64_t{1} << 32;  // so that no offset can pass 2^63
  if (given == nullptr) return tight;
  const auto [least, most] = std::minmax({given->batch, given->head, given->row});
  if (least >= 0 && most <= kMaxStride) {
    return {tight.batch != 0 ? given->batch : 0, tight.head != 0 ? given->head : 0, given->row};
  }
  throw std::invalid_argument(
      text::format("{} holds {}; give strides from 0 to {}", name, least < 0 ? least : most, kMaxStride));
}

Arguments sizes_of(const Binding& binding, const qtune_operands& from) {
  const Op op = op_of(binding.workload);
  Arguments given{.batch = from.batch, .heads = from.heads, .m = from.m, .n = from.n, .k = from.k};
  check_sizes(op, binding.limits, given);
  const Arguments sizes = arguments_of(resized(binding.workload, given));

  for (const auto& [name, member] : run_time_sizes(op)) given.*member = 0;
  for (const auto& [name, member] : run_time_sizes(Op::batch_matmul)) {
    if (given.*member == 0 || given.*member == sizes.*member) continue;
    throw std::invalid_argument(text::format(
        "{} is {}, but is no run-time size of {}; leave it 0, or make another plan", name, given.*member, name_of(op)));
  }
  return sizes;
}

/// Where the packing of variable weights begins.
std::int64_t scratch_bytes(const Plan& plan, const Arguments& sizes) {
  return round_up(plan.workspace_bytes.of(sizes), kBufferAlignment);
}

std::int64_t whole_workspace_bytes(const Binding& binding, const Arguments& sizes) {
  return scratch_bytes(binding.plan, sizes) +
         (binding.workload.constant_weights ? 0 : binding.plan.packed_bytes.of(sizes));
}

void bind_tensors(const Workload& workload, const qtune_operands& from, Arguments& to) {
  const std::optional<Type> residual = workload.epilogue.residual;
  to.a = checked("a", from.a, true, 1);
  to.a_zero = checked("a_zero", from.a_zero, workload.a_zero != ZeroPoint::none, 1);
  to.residual = checked("residual", from.residual, residual.has_value(), bytes_of(residual.value_or(Type::s8)));
  to.out = checked("out", from.out, true, bytes_of(workload.out));
  to.a_stride = strides_of("a_strides", from.a_strides, to.a_stride);
  if (op_of(workload) == Op::batch_matmul) to.w_stride = strides_of("w_strides", from.w_strides, to.w_stride);
  if (residual) to.residual_stride = strides_of("residual_strides", from.residual_strides, to.residual_stride);
  to.out_stride = strides_of("out_strides", from.out_strides, to.out_stride);
}

void bind_epilogue(const Workload& workload, const qtune_operands& from, Arguments& to) {
  const Epilogue& epilogue = workload.epilogue;
  to.a_scale = checked("a_scale", from.a_scale, workload.out != Type::s32);
  to.w_scale = checked("w_scale", from.w_scale, workload.out != Type::s32);
  to.bias_i32 = checked("bias_i32", from.bias_i32, epilogue.bias_i32);
  to.bias_f32 = checked("bias_f32", from.bias_f32, epilogue.bias_f32);
  to.w_scale_stride = from.w_scale_per_channel != 0 ? 1 : 0;
  to.residual_zero = from.residual_zero;
  to.residual_scale = from.residual_scale;
  to.out_zero = from.out_zero;
  to.out_scale = from.out_scale;
  to.lo = from.lo;
  to.hi = from.hi;

  if (is_8bit(workload.out) && from.out_scale == 0) throw std::invalid_argument("the operand out_scale is 0; set it");
  require_within("out_zero", from.out_zero, workload.out);
  if (epilogue.residual) require_within("residual_zero", from.residual_zero, *epilogue.residual);
  if (epilogue.clamp) require_within("lo", from.lo, workload.out);
  if (epilogue.clamp) require_within("hi", from.hi, workload.out);
}

}  // namespace

std::span<const Launch> Binding::launches(qtune_phase phase) const {
  if (phase == QTUNE_PACK || phase == QTUNE_RUN) return phase == QTUNE_PACK ? plan.pack : plan.run;
  throw std::invalid_argument("the phase is unknown; give QTUNE_PACK or QTUNE_RUN");
}

std::int64_t Binding::packed_bytes() const {
  return workload.constant_weights ? plan.packed_bytes.of(arguments_of(workload)) : 0;
}

std::int64_t Binding::workspace_bytes(const qtune_operands& operands) const {
  return whole_workspace_bytes(*this, sizes_of(*this, operands));
}

Arguments Binding::arguments(qtune_phase phase, const qtune_operands& operands) const {
  const bool packs = phase == QTUNE_PACK;
  Arguments to = packs ? arguments_of(workload) : sizes_of(*this, operands);
  to.w = checked("w", operands.w, packs || !workload.constant_weights, 1);
  to.w_zero = checked("w_zero", operands.w_zero, workload.w_zero != ZeroPoint::none, 1);
  to.packed = checked("packed", operands.packed, workload.constant_weights, kBufferAlignment);
  if (packs) return to;

  to.workspace = checked("workspace", operands.workspace, whole_workspace_bytes(*this, to) > 0, kBufferAlignment);
  if (!workload.constant_weights) to.packed = static_cast<char*>(to.workspace) + scratch_bytes(plan, to);
  bind_tensors(workload, operands, to);
  bind_epilogue(workload, operands, to);
  return to;
}

}  // namespace qtune::deploy
