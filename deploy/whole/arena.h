// Places for buffers in one block of memory, where two that are never alive together may share bytes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace qtune::whole {

struct Lifetime {
  std::int64_t bytes = 0;
  std::size_t first_call = 0;
  std::size_t last_call = 0;  // in which it is still alive
};

struct ArenaPlan {
  std::vector<std::int64_t> offsets;  // in the order of the lifetimes
  std::int64_t bytes = 0;
};

/// Takes time in proportion to the pairs of buffers that are alive together, and a logarithm.
ArenaPlan plan_arena(std::span<const Lifetime> buffers, std::int64_t alignment);

}  // namespace qtune::whole
