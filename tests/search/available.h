#pragma once

#include "search/strategies/strategy.h"

namespace qtune::test {

/// The strategies among `names` that this build has. Only xgboost is optional.
inline std::vector<std::string> available(std::vector<std::string> names = strategy_names()) {
  if (why_unavailable("xgboost")) std::erase(names, "xgboost");
  return names;
}

}  // namespace qtune::test
