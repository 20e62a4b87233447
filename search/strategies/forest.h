#pragma once

#include <random>

#include "search/strategies/surrogate.h"

namespace qtune {

/// Extremely randomized trees: each split is the best of one random cut in each coordinate. The deviation is the
/// trees' disagreement. There must be an example.
Surrogate grow_forest(const Examples& examples, int trees, std::mt19937_64& engine);

}  // namespace qtune
