#include "deploy/launcher/members.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

namespace qtune {
namespace {

using Member = std::pair<std::string_view, int>;

// clang-format off
#define MEMBER(name) Member(#name, offsetof(kernels_operands, name))
constexpr std::array kMembers{
    MEMBER(batch), MEMBER(heads), MEMBER(m), MEMBER(n), MEMBER(k),
    MEMBER(a), MEMBER(w), MEMBER(residual), MEMBER(out),
    MEMBER(a_strides), MEMBER(w_strides), MEMBER(residual_strides), MEMBER(out_strides),
    MEMBER(a_scale), MEMBER(a_zero), MEMBER(w_scale), MEMBER(w_zero), MEMBER(bias_i32), MEMBER(bias_f32),
    MEMBER(w_scale_per_channel), MEMBER(residual_zero), MEMBER(out_zero), MEMBER(residual_scale), MEMBER(out_scale),
    MEMBER(lo), MEMBER(hi)};
// clang-format on

constexpr std::array<std::string_view, 5> kSizeMembers{"batch", "heads", "m", "n", "k"};

void write(kernels_operands& operands, int member, const void* value, std::size_t bytes) {
  std::memcpy(reinterpret_cast<char*>(&operands) + member, value, bytes);
}

}  // namespace

int member_of(std::string_view name) {
  const auto* const found = std::ranges::find(kMembers, name, &Member::first);
  return found == kMembers.end() ? -1 : found->second;
}

std::span<const std::string_view> size_members() { return kSizeMembers; }

GivenOperands::GivenOperands(const Workload& workload) {
  for (const auto& [name, size] : sizes_of(workload)) set_value(name, &size, sizeof size);
}

GivenOperands::Held& GivenOperands::hold(std::string_view name) {
  const auto found = std::ranges::find(held_, name, &Held::name);
  return found != held_.end() ? *found : held_.emplace_back(std::string(name));
}

void GivenOperands::set_named(const Held& held, const void* address, const kernels_strides* strides) {
  std::erase_if(named_, [&](const kernels_named_operand& earlier) { return earlier.name == held.name; });
  named_.push_back({held.name.c_str(), address, strides});
  all.named = named_.data();
  all.named_count = named_.size();
}

void GivenOperands::set_value(std::string_view name, const void* value, std::size_t bytes) {
  if (const int member = member_of(name); member >= 0) return write(all, member, value, bytes);
  Held& held = hold(name);
  std::memcpy(&held.value, value, bytes);
  set_named(held, &held.value, nullptr);
}

void GivenOperands::set(const Operand& operand, const void* address, const kernels_strides* strides) {
  if (operand.role == Role::scalar) return set_value(operand.name, address, bytes_of(operand.type));
  const kernels_strides* kept = nullptr;
  if (strides != nullptr) kept = &(hold(operand.name).strides = *strides);
  const int member = member_of(operand.name);
  if (member < 0) return set_named(hold(operand.name), address, kept);
  write(all, member, static_cast<const void*>(&address), sizeof address);
  if (!operand.is_strided) return;
  write(all, member_of(std::string(operand.name) + "_strides"), static_cast<const void*>(&kept), sizeof(void*));
}

}  // namespace qtune
