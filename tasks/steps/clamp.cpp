// Bounds on the output, in its own units: whole numbers within its range, if it has 8 bits.
#include "tasks/steps/steps.h"

namespace qtune::steps {
namespace {

std::vector<Operand> operands(const Operand& output, const Expr& /*channels*/) {
  return {{.name = "lo", .role = Role::scalar, .range = output.type},
          {.name = "hi", .role = Role::scalar, .range = output.type}};
}

void draw(const Scene& scene, Random& random, Operands& values) {
  values.set_scalar("lo", static_cast<float>(scene.out_zero - random.integer(0, 100)));
  values.set_scalar("hi", static_cast<float>(scene.out_zero + random.integer(60, 100)));
}

std::function<void(Lane&)> reference(const Operands& values, float /*unit*/) {
  return [lo = values.scalar<float>("lo"), hi = values.scalar<float>("hi")](Lane& lane) {
    lane.lo = lo;
    lane.hi = hi;
  };
}

}  // namespace

const Step kClamp{.name = "clamp", .stage = Stage::bounds, .operands = operands, .draw = draw, .reference = reference};

}  // namespace qtune::steps
