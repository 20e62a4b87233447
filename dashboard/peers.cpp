#include "dashboard/peers.h"

#include "tasks/operators/product.h"

namespace qtune::dashboard {
namespace {

/// The same convolution on an input that is padded already, and cut to what the outputs read.
ProductShape padded(ProductShape shape) {
  auto* const conv = std::get_if<Convolution>(&shape);
  if (conv == nullptr || conv->transposed) return shape;
  for (Axis* axis : {&conv->y, &conv->x}) {
    axis->size = (conv->outputs(*axis) - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
    axis->pad_before = axis->pad_after = 0;
  }
  return shape;
}

}  // namespace

std::optional<std::vector<std::string>> differences(const Workload& own, const Workload& peer,
                                                    const std::string& their_layout) {
  if (!is_product(own) || !is_product(peer)) return std::nullopt;
  const Product ours = product_of(own);
  const Product theirs = product_of(peer);
  if (padded(ours.shape) != padded(theirs.shape)) return std::nullopt;
  const auto operands = [](const Product& each) {
    return std::tuple(each.a, each.w, each.a_zero, each.w_zero, each.constant_weights);
  };
  std::vector<std::string> names;
  if (their_layout != name_of(ours.layout)) names.emplace_back("layout");
  if (ours.shape != theirs.shape) names.emplace_back("padding");
  if (operands(ours) != operands(theirs)) names.emplace_back("operand types");
  if (ours.out != theirs.out) names.emplace_back("output type");
  if (ours.epilogue != theirs.epilogue || ours.formula != theirs.formula) names.emplace_back("epilogue");
  return names;
}

}  // namespace qtune::dashboard
