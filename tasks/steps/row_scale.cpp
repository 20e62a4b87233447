// A scale for each row of a matmul's activations, beside their common one: what quantizing each token by itself needs.
#include "tasks/steps/steps.h"

namespace qtune::steps {
namespace {

std::vector<Operand> operands(const Operand& output, const Expr& /*channels*/) {
  return {{.name = "row_scale", .shape = {.length = output.shape.batch * output.shape.heads * output.shape.rows}}};
}

void draw(const Scene& scene, Random& random, Operands& values) {
  const std::int64_t rows = scene.shape.elements() / scene.shape.length;
  values.set("row_scale", scene.pattern == Pattern::ties ? std::vector(rows, 1.0F) : random.reals(rows, 0.5F, 1.5F));
}

std::function<void(Lane&)> reference(const Operands& values, float /*unit*/) {
  return [scales = values.elements<float>("row_scale")](Lane& lane) { lane.real *= scales[lane.row]; };
}

}  // namespace

const Step kRowScale{.name = "row_scale",
                     .stage = Stage::factor,
                     .kernel_class = "RowScale",
                     .kernel_path = "tasks/steps/row_scale.inc",
                     .operands = operands,
                     .draw = draw,
                     .reference = reference};

}  // namespace qtune::steps
