// The reference's outputs as numbers, for tests whose expected values are worked out by hand.
#pragma once

#include <string>
#include <vector>

#include "tasks/key.h"

namespace qtune {

inline std::vector<double> outputs(const std::string& key, const Operands& operands) {
  const Workload workload = parse_key(key);
  const Bytes out = reference(workload, operands);
  std::vector<double> values(out.size() / bytes_of(output_of(workload).type));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = element_of(output_of(workload).type, out.data(), i);
  return values;
}

}  // namespace qtune
