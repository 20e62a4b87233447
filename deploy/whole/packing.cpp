#include "deploy/whole/packing.h"

#include <stdexcept>

#include "base/format.h"
#include "tasks/key.h"
#include "tasks/operator.h"
#include "tasks/operators/product.h"

namespace qtune::whole {
namespace {

/// No run-time size bears on packing. Nor does a convolution's image, which lets two image sizes share their weights.
/// A transposed one orders its taps by its padding.
std::string family_of(const Workload& workload) {
  Sizes ones = sizes_of(workload);
  for (auto& [name, size] : ones) size = 1;
  const Workload smallest = resized(workload, ones);
  if (!is_product(smallest)) return key_of(smallest);

  Product product = product_of(smallest);
  if (auto* const conv = std::get_if<Convolution>(&product.shape)) {
    for (Axis* axis : {&conv->y, &conv->x}) {
      axis->size = 1;
      if (!conv->transposed) axis->pad_before = axis->pad_after = 0;
    }
  }
  return key_of(workload_of(product));
}

}  // namespace

std::optional<PackedSource> packed_source_of(const Recipe& recipe, const Invocation& call) {
  if (!has_constant_weights(call.workload)) return std::nullopt;
  PackedSource source{family_of(call.workload)};
  for (const Operand& operand : operands_of(call.workload)) {
    if (operand.role != Role::weights && operand.role != Role::constant) continue;
    const Binding& binding = call.tensors.at(std::string(operand.name));
    const Buffer& buffer = recipe.buffers.at(binding.buffer);
    if (buffer.kind != Buffer::Kind::constant) {
      throw std::logic_error(text::format("{} packs {}, which is no constant", key_of(call.workload), operand.name));
    }
    source.operands.emplace_back(buffer.contents.get(), binding.offset_bytes);
  }
  return source;
}

PackedForm packed_form_of(const Workload& workload, const Plan& plan) {
  return {plan.packed_layout, plan.packed_bytes.at(sizes_of(workload))};
}

}  // namespace qtune::whole
