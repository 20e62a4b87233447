// Random formulas, and random values for a formula's operands.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tasks/operands.h"
#include "tasks/random.h"
#include "tasks/type.h"

namespace qtune::formula {

/// Reals have sizes of about 1, and are never denormal unless the pattern is `nonfinite`. Bytes take their whole range.
Bytes draw_tensor(Type type, std::int64_t elements, Random& random, Pattern pattern);

/// Nothing says what a scalar is for: it may be a scale, a zero point or a bound, and a bad choice makes every result
/// the same. So this tries several sets, and keeps the one for which `variety`, which reads them, is greatest.
void draw_scalars(const std::vector<std::string>& names, Random& random, Pattern pattern, Operands& operands,
                  const std::function<std::size_t()>& variety);

/// The text of an f32 that depends on each of the f32 `inputs`, which are texts too, through Ops drawn from all but
/// the reductions. It is seldom NaN or huge if they are not.
std::string random_expression(Random& random, const std::vector<std::string>& inputs);

}  // namespace qtune::formula
