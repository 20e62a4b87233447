// An integer for each channel, added to the sum.
#include <algorithm>

#include "tasks/steps/steps.h"

namespace qtune::steps {
namespace {

std::vector<Operand> operands(const Operand& /*output*/, const Expr& channels) {
  return {{.name = "bias_i32", .type = Type::s32, .shape = {.length = channels}}};
}

void draw(const Scene& scene, Random& random, Operands& values) {
  const int most = static_cast<int>(std::min(scene.typical_sum / 2 + 1, 1e9F));
  values.set("bias_i32", random.integers<std::int32_t>(scene.channels, -most, most));
}

std::function<void(Lane&)> reference(const Operands& values, float /*unit*/) {
  return [bias = values.elements<std::uint32_t>("bias_i32")](Lane& lane) { lane.sum += bias[lane.channel]; };
}

}  // namespace

const Step kBiasI32{
    .name = "bias_i32", .stage = Stage::sum, .operands = operands, .draw = draw, .reference = reference};

}  // namespace qtune::steps
