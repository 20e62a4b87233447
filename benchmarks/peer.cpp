#include "benchmarks/peer.h"

#include <algorithm>
#include <cmath>

#include "tasks/operators/product.h"

namespace qtune::bench {
namespace {

void shift(Type& type, Type wanted, ZeroPoint& kind, Operands& operands, const std::string& name) {
  if (type == wanted) return;
  type = wanted;
  if (kind == ZeroPoint::none) kind = ZeroPoint::tensor;
  for (const std::string& each : {name, name + "_zero"}) {
    Bytes bytes = operands.bytes(each);
    for (std::uint8_t& byte : bytes) byte ^= 0x80;
    operands.set(each, bytes);
  }
}

Bytes transposed(const Bytes& matrices, std::int64_t rows, std::int64_t columns) {
  Bytes result(matrices.size());
  for (std::int64_t i = 0; i < std::ssize(matrices); ++i) {
    const std::int64_t inner = i % (rows * columns);
    result[i - inner + inner % columns * rows + inner / columns] = matrices[i];
  }
  return result;
}

}  // namespace

PeerProblem recast(const PeerProblem& problem, Type a, Type w, Type out_8bit, WeightLayout layout) {
  auto [product, operands, expected] = problem;
  shift(product.a, a, product.a_zero, operands, "a");
  shift(product.w, w, product.w_zero, operands, "w");
  if (is_8bit(product.out) && product.out != out_8bit) {
    const int distance = lowest_of(out_8bit) - lowest_of(product.out);
    product.out = out_8bit;
    operands.set_scalar("out_zero", operands.scalar<int>("out_zero") + distance);
    for (std::uint8_t& byte : expected) byte ^= 0x80;
  }
  if (product.w_layout != layout) {
    const auto [m, n, k] = gemm_of(product);
    const Bytes& stored = operands.bytes("w");
    operands.set("w", layout == WeightLayout::nk ? transposed(stored, k, n) : transposed(stored, n, k));
    product.w_layout = layout;
  }
  return {product, operands, expected};
}

double wrong_share(const PeerProblem& problem, const Bytes& actual) {
  const Type type = problem.product.out;
  const std::int64_t count = std::ssize(problem.expected) / bytes_of(type);
  const auto expected = [&](std::int64_t index) { return element_of(type, problem.expected.data(), index); };
  double tolerance = is_8bit(type) ? 1 : 0;
  if (type == Type::f32) {
    for (std::int64_t i = 0; i < count; ++i) tolerance = std::max(tolerance, 1e-4 * std::abs(expected(i)));
  }
  double right = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    right += std::abs(element_of(type, actual.data(), i) - expected(i)) <= tolerance ? 1 : 0;
  }
  return 1 - right / static_cast<double>(count);
}

}  // namespace qtune::bench
