// A real number for each channel, added as the sum is scaled.
#include <cmath>

#include "tasks/steps/steps.h"

namespace qtune::steps {
namespace {

std::vector<Operand> operands(const Operand& /*output*/, const Expr& channels) {
  return {{.name = "bias_f32", .shape = {.length = channels}}};
}

void draw(const Scene& scene, Random& random, Operands& values) {
  std::vector<float> biases = random.reals(scene.channels, -20 * scene.unit, 20 * scene.unit);
  if (scene.pattern == Pattern::ties) {
    for (float& bias : biases) bias = std::round(bias);
  }
  values.set("bias_f32", biases);
}

std::function<void(Lane&)> reference(const Operands& values, float unit) {
  return [bias = values.elements<float>("bias_f32"), unit](Lane& lane) { lane.bias = bias[lane.channel] / unit; };
}

}  // namespace

const Step kBiasF32{
    .name = "bias_f32", .stage = Stage::bias, .operands = operands, .draw = draw, .reference = reference};

}  // namespace qtune::steps
