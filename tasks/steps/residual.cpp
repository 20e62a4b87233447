// A tensor of the output's shape, added with a scale of its own and, if it has 8 bits, a zero point.
#include <cmath>
#include <stdexcept>

#include "tasks/steps/steps.h"

namespace qtune::steps {
namespace {

template <Type kType>
std::vector<Operand> operands(const Operand& output, const Expr& /*channels*/) {
  return {
      {.name = "residual", .type = kType, .shape = output.shape, .title = "the residual", .is_strided = true},
      {.name = "residual_scale", .role = Role::scalar},
      {.name = "residual_zero", .role = Role::scalar, .type = Type::s32, .is_present = is_8bit(kType), .range = kType}};
}

template <Type kType>
void draw(const Scene& scene, Random& random, Operands& values) {
  if (is_8bit(kType)) {
    values.set("residual", random.integers(scene.shape.elements(), 0, 255));
    values.set_scalar("residual_zero", random.integer(lowest_of(kType), highest_of(kType)));
  } else {
    values.set("residual", random.reals(scene.shape.elements(), -128, 128));
  }
  values.set_scalar("residual_scale", scene.pattern == Pattern::ties ? 1 : random.real(0.1F, 0.3F) * scene.unit);
}

template <Type kType>
std::function<void(Lane&)> reference(const Operands& values, float unit) {
  const int zero = is_8bit(kType) ? values.scalar<int>("residual_zero") : 0;
  const float multiplier = values.scalar<float>("residual_scale") / unit;
  const auto* residual = values.bytes("residual").data();
  return [=](Lane& lane) {
    lane.real = std::fma(static_cast<float>(element_of(kType, residual, lane.index) - zero), multiplier, lane.real);
  };
}

template <Type kType>
constexpr Step residual(std::string_view name) {
  return {.name = name,
          .stage = Stage::value,
          .kernel_class = "Residual",
          .kernel_path = "tasks/steps/residual.inc",
          .operands = operands<kType>,
          .draw = draw<kType>,
          .reference = reference<kType>};
}

}  // namespace

const Step kResidualS8 = residual<Type::s8>("residual_s8");
const Step kResidualU8 = residual<Type::u8>("residual_u8");
const Step kResidualF32 = residual<Type::f32>("residual_f32");

const Step& residual_step(Type type) {
  if (type == Type::f32) return kResidualF32;
  if (!is_8bit(type)) throw std::invalid_argument("a residual must be s8, u8 or f32");
  return type == Type::s8 ? kResidualS8 : kResidualU8;
}

std::optional<Type> residual_of(const Epilogue& epilogue) {
  for (const Type type : {Type::s8, Type::u8, Type::f32}) {
    if (epilogue.has(residual_step(type))) return type;
  }
  return std::nullopt;
}

}  // namespace qtune::steps
