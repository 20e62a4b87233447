// GELU in its exact form, that of ONNX's Gelu without `approximate`. gelu.inc defines it to the bit.
#include <array>
#include <cmath>

#include "tasks/steps/steps.h"

#define QTUNE_INLINE inline
#define QTUNE_ALWAYS_INLINE inline
#define QTUNE_UNROLL
#include "tasks/steps/gelu.inc"

namespace qtune::steps {
namespace {

struct OneOutput {
  static constexpr int kCount = 1;

  static float splat(float value) { return value; }
  static float fma(float a, float b, float c) { return std::fma(a, b, c); }

  std::array<float, kCount> reals;
};

std::function<void(Lane&)> reference(const Operands& /*values*/, float /*unit*/) {
  return [](Lane& lane) {
    OneOutput output{lane.real};
    Gelu::apply(output);
    lane.real = output.reals[0];
  };
}

}  // namespace

const Step kGelu{.name = "gelu",
                 .stage = Stage::value,
                 .kernel_class = "Gelu",
                 .kernel_path = "tasks/steps/gelu.inc",
                 .is_linear = false,
                 .reference = reference};

}  // namespace qtune::steps
