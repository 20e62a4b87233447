// What to compute. docs/workloads.md defines the arithmetic and the key.
//
// Here and in every other folder, std::invalid_argument means bad input (exit status 2) and any other exception a
// failure (exit status 1). Either message is one line that names the thing, the cause and the remedy.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

namespace qtune {

enum class Type { s8, u8, s32, f16, f32 };

enum class Op { dense };

/// How activations and outputs lie in memory. `rows`: a matrix whose rows are contiguous.
enum class Layout { rows };

/// How weights lie before packing: `kn` is [K][N], as MatMul has them, and `nk` is [N][K], as a Linear layer does.
enum class WeightLayout { kn, nk };

/// How many zero points an operand has. `none` promises that they are all 0.
enum class ZeroPoint { none, tensor, channel };

/// out[m][n] = a[m][k] x w[k][n]
struct Dense {
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;

  bool operator==(const Dense&) const = default;
};

/// One alternative for each Op, in the same order.
using Shape = std::variant<Dense>;

/// The optional steps after the sum, in the order in which they apply. Any output but s32 is scaled as well.
struct Epilogue {
  bool bias_i32 = false;
  bool bias_f32 = false;
  std::optional<Type> residual;  // s8, u8 or f32
  bool clamp = false;

  bool operator==(const Epilogue&) const = default;
};

/// Everything that decides which code is needed. Values of scales, zero points and clamps are run-time arguments.
struct Workload {
  Shape shape;
  Layout layout = Layout::rows;
  Type a = Type::s8;
  Type w = Type::s8;
  Type out = Type::s32;
  ZeroPoint a_zero = ZeroPoint::none;
  ZeroPoint w_zero = ZeroPoint::none;
  WeightLayout w_layout = WeightLayout::kn;
  bool constant_weights = true;  // if not, packing them is part of every inference
  Epilogue epilogue;

  bool operator==(const Workload&) const = default;
};

/// The most elements in any one tensor of a workload.
inline constexpr std::int64_t kMaxTensorElements = (std::int64_t{1} << 31) - 1;

/// Throws std::invalid_argument for a workload that the arithmetic does not define, or that is past the limit.
void validate(const Workload& workload);

Op op_of(const Workload& workload);

/// The workload seen as one matrix product.
Dense product_of(const Workload& workload);

/// Multiply-adds of one evaluation.
std::int64_t macs(const Workload& workload);

std::string_view name_of(Op op);
std::string_view name_of(Type type);
int bytes_of(Type type);

constexpr bool is_8bit(Type type) { return type == Type::s8 || type == Type::u8; }

/// The range of an 8-bit type.
constexpr int lowest_of(Type type) { return type == Type::s8 ? -128 : 0; }
constexpr int highest_of(Type type) { return type == Type::s8 ? 127 : 255; }

}  // namespace qtune
