#include "tasks/workload.h"

#include <array>
#include <stdexcept>

#include "text/format.h"

namespace qtune {
namespace {

void require(bool condition, const char* complaint) {
  if (!condition) throw std::invalid_argument(complaint);
}

void require_size(std::string_view tensor, std::int64_t rows, std::int64_t columns) {
  if (rows > kMaxTensorElements / columns) {
    throw std::invalid_argument(text::format("{} has {} x {} elements, past the limit of {}; use a smaller shape",
                                             tensor, rows, columns, kMaxTensorElements));
  }
}

}  // namespace

void validate(const Workload& workload) {
  const auto [m, n, k] = product_of(workload);
  require(m >= 1 && n >= 1 && k >= 1, "m, n and k must be 1 or more");
  require_size("the activation", m, k);
  require_size("the weight", k, n);
  require_size("the output", m, n);

  const Epilogue& epilogue = workload.epilogue;
  require(is_8bit(workload.a) && is_8bit(workload.w), "a and w must be s8 or u8");
  require(workload.a_zero != ZeroPoint::channel, "a_zero must be none or tensor");
  require(!epilogue.residual || is_8bit(*epilogue.residual) || epilogue.residual == Type::f32,
          "a residual must be s8, u8 or f32");
  require(workload.out != Type::s32 || !(epilogue.bias_f32 || epilogue.residual || epilogue.clamp),
          "an s32 output takes no step but bias_i32; set out to f32, f16, s8 or u8");
}

Op op_of(const Workload& workload) { return static_cast<Op>(workload.shape.index()); }

Dense product_of(const Workload& workload) { return std::get<Dense>(workload.shape); }

std::int64_t macs(const Workload& workload) {
  const auto [m, n, k] = product_of(workload);
  return m * n * k;
}

std::string_view name_of(Op op) {
  constexpr std::array<std::string_view, std::variant_size_v<Shape>> kNames{"dense"};
  return kNames.at(static_cast<std::size_t>(op));
}

std::string_view name_of(Type type) {
  constexpr std::array<std::string_view, 5> kNames{"s8", "u8", "s32", "f16", "f32"};
  return kNames.at(static_cast<std::size_t>(type));
}

int bytes_of(Type type) {
  if (is_8bit(type)) return 1;
  return type == Type::f16 ? 2 : 4;
}

}  // namespace qtune
