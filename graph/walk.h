// An order in which to visit a tensor's stored elements. It stands for any chain of Reshape and Transpose nodes.
//
//   stored as 128x768         {{98304, 1}}
//   Reshape to 128x12x64      {{98304, 1}}                       a Reshape changes no order
//   Transpose to 12x128x64    {{12, 64}, {128, 768}, {64, 1}}
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/array.h"

namespace qtune {

struct Loop {
  std::int64_t extent = 1;
  std::int64_t stride = 1;  // in elements; 0 repeats them

  bool operator==(const Loop&) const = default;
};

/// Nested loops, the outermost first. The functions here return the fewest that will do, so equal orders compare equal.
using Walk = std::vector<Loop>;

/// The walks, each nested in the one before it.
Walk join(const std::vector<Walk>& walks);

/// The order in which that many elements are stored.
Walk in_order(std::int64_t elements);

/// The walk of each axis of `shape`. None if the sizes differ, or if an axis ends in the middle of a loop's step.
std::optional<std::vector<Walk>> split(Walk walk, const Extents& shape);

/// The walk after a Transpose of a tensor of that shape. An empty permutation reverses the axes, as in ONNX.
std::optional<Walk> transpose(const Walk& walk, const Extents& shape, Extents permutation);

/// One stride for each axis, if that describes the walk. An axis of one element has the stride 0.
std::optional<Extents> strides_of(const Walk& walk, const Extents& shape);

/// The position of each element visited.
std::vector<std::int64_t> offsets_of(const Walk& walk);

/// The elements visited, of `width` bytes each.
std::string gather(const void* elements, int width, const Walk& walk);

}  // namespace qtune
