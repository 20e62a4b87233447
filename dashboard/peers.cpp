#include "dashboard/peers.h"

namespace qtune::dashboard {
namespace {

/// The same convolution on an input that is padded already, and cut to what the outputs read.
Shape padded(Shape shape) {
  auto* const conv = std::get_if<Convolution>(&shape);
  if (conv == nullptr || conv->transposed) return shape;
  for (Axis* axis : {&conv->y, &conv->x}) {
    axis->size = (conv->outputs(*axis) - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
    axis->pad_before = axis->pad_after = 0;
  }
  return shape;
}

}  // namespace

std::optional<std::vector<std::string>> differences(const Workload& ours, const Workload& theirs,
                                                    const std::string& their_layout) {
  if (padded(ours.shape) != padded(theirs.shape)) return std::nullopt;
  const auto operands = [](const Workload& each) {
    return std::tuple(each.a, each.w, each.a_zero, each.w_zero, each.constant_weights);
  };
  std::vector<std::string> names;
  if (their_layout != name_of(ours.layout)) names.emplace_back("layout");
  if (ours.shape != theirs.shape) names.emplace_back("padding");
  if (operands(ours) != operands(theirs)) names.emplace_back("operand types");
  if (ours.out != theirs.out) names.emplace_back("output type");
  if (ours.epilogue != theirs.epilogue) names.emplace_back("epilogue");
  return names;
}

}  // namespace qtune::dashboard
