#pragma once

#include "search/strategies/surrogate.h"

namespace qtune {

/// XGBoost's trees, trained to rank the examples. It gives no deviation, and runs on the calling thread alone. There
/// must be an example. Throws std::runtime_error if the library is missing.
Surrogate boost_trees(const Examples& examples);

}  // namespace qtune
