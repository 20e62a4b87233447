#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tasks/operator.h"

namespace qtune {

/// Operands, with the output that the reference gives for them.
struct Problem {
  Workload workload;
  Operands operands;
  Bytes expected;
};

Problem make_problem(const Workload& workload, std::uint64_t seed, Pattern pattern = Pattern::random);

/// Says how many outputs differ in their bits, and which is the first. Any NaN equals any other.
std::optional<std::string> find_difference(const Problem& problem, const Bytes& actual);

}  // namespace qtune
