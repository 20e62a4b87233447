// Positions along a tensor's axes, as sums of multiples of a map's loop indices. As long as they keep that form, a
// kernel reads with plain strides. Anything else becomes a value of the formula, and then a term like the others.
#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <utility>
#include <vector>

#include "graph/array.h"
#include "graph/whole/draft.h"

namespace qtune::whole {

/// A position along each axis.
using Indices = std::vector<Address>;

/// Asks for the map to be written again, with one loop cut in two. A division then needs no arithmetic.
struct SplitLoop : std::exception {
  SplitLoop(std::size_t which, std::int64_t extent) : loop(which), inner_extent(extent) {}

  std::size_t loop;
  std::int64_t inner_extent;
};

/// sum + factor * more
Address plus(Address sum, const Address& more, std::int64_t factor = 1);

/// Where the element lies in a tensor with those strides.
Address address_of(const Indices& indices, const Extents& strides);

class Indexer {
 public:
  struct Bounds {
    std::int64_t least;
    std::int64_t most;
  };

  Indexer(Draft& draft, const Extents& loops) : draft_(draft), loops_(loops) {}

  Address loop(std::size_t position);
  Bounds bounds_of(const Address& position) const;
  ValueId value_of(const Address& position);

  /// The nearest position in an axis of that extent.
  Address clamped(const Address& position, std::int64_t extent);
  Address clamped(ValueId value, std::int64_t extent);

  /// Of the element at that position in the plain order. Throws SplitLoop.
  Indices indices_of(Address position, const Extents& shape);

  /// A bit for each loop that any of the positions depends on.
  std::uint64_t loops_of(const Indices& indices) const;

  bool may_split_last_loop = true;

 private:
  /// The quotient and the remainder of a position that is never negative.
  std::pair<Address, Address> divide(const Address& position, std::int64_t divisor);
  void split_loop_for(const Address& rest, std::int64_t divisor) const;
  Address term(ValueId value, Bounds bounds);

  Draft& draft_;
  const Extents& loops_;
  std::map<ValueId, Bounds> bounds_;
};

}  // namespace qtune::whole
