// The built-in steps of an epilogue. Each is defined in the file of its name.
#pragma once

#include <array>
#include <optional>

#include "tasks/step.h"

namespace qtune::steps {

extern const Step kBiasI32, kRowScale, kBiasF32, kResidualS8, kResidualU8, kResidualF32, kGelu, kClamp;

inline constexpr std::array kAll{&kBiasI32,    &kRowScale,    &kBiasF32, &kResidualS8,
                                 &kResidualU8, &kResidualF32, &kGelu,    &kClamp};

/// Throws std::invalid_argument unless the type is s8, u8 or f32.
const Step& residual_step(Type type);

/// The type of the epilogue's residual, if it has one.
std::optional<Type> residual_of(const Epilogue& epilogue);

}  // namespace qtune::steps
