#include "graph/walk.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace qtune {

Walk join(const std::vector<Walk>& walks) {
  Walk joined;
  for (const Loop& loop : std::views::join(walks)) {
    if (loop.extent == 1) continue;
    if (!joined.empty() && joined.back().stride == loop.extent * loop.stride) {
      joined.back() = {joined.back().extent * loop.extent, loop.stride};
    } else {
      joined.push_back(loop);
    }
  }
  return joined;
}

Walk in_order(std::int64_t elements) { return elements == 1 ? Walk{} : Walk{{elements, 1}}; }

std::optional<std::vector<Walk>> split(Walk walk, const Extents& shape) {
  std::vector<Walk> axes(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    for (std::int64_t wanted = shape[axis]; wanted != 1;) {
      if (walk.empty() || wanted < 1) return std::nullopt;
      Loop& inner = walk.back();
      const std::int64_t taken = std::min(wanted, inner.extent);
      if (wanted % taken != 0 || inner.extent % taken != 0) return std::nullopt;
      axes[axis].insert(axes[axis].begin(), {taken, inner.stride});
      wanted /= taken;
      inner = {inner.extent / taken, inner.stride * taken};
      if (inner.extent == 1) walk.pop_back();
    }
  }
  return walk.empty() ? std::optional(std::move(axes)) : std::nullopt;
}

std::optional<Walk> transpose(const Walk& walk, const Extents& shape, Extents permutation) {
  Extents reversed(shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  if (permutation.empty()) permutation = reversed;
  const auto axes = split(walk, shape);
  if (!axes || !std::ranges::is_permutation(permutation, reversed)) return std::nullopt;
  std::vector<Walk> moved;
  moved.reserve(permutation.size());
  for (const std::int64_t axis : permutation) moved.push_back((*axes)[axis]);
  return join(moved);
}

std::optional<Extents> strides_of(const Walk& walk, const Extents& shape) {
  const auto axes = split(walk, shape);
  if (!axes) return std::nullopt;
  Extents strides;
  for (const Walk& axis : *axes) {
    if (axis.size() > 1) return std::nullopt;
    strides.push_back(axis.empty() ? 0 : axis.front().stride);
  }
  return strides;
}

std::vector<std::int64_t> offsets_of(const Walk& walk) {
  std::vector<std::int64_t> offsets{0};
  for (const auto [extent, stride] : std::views::reverse(walk)) {
    const std::int64_t inner = std::ssize(offsets);
    offsets.resize(inner * extent);
    for (std::int64_t i = inner; i < inner * extent; ++i) offsets[i] = offsets[i - inner] + stride;
  }
  return offsets;
}

std::string gather(const void* elements, int width, const Walk& walk) {
  const auto [extent, stride] = walk.empty() ? Loop{} : walk.back();
  const std::vector<std::int64_t> rows = offsets_of({walk.begin(), walk.end() - (walk.empty() ? 0 : 1)});
  std::string gathered(rows.size() * extent * width, '\0');
  char* to = gathered.data();
  for (const std::int64_t row : rows) {
    const char* const from = static_cast<const char*>(elements) + row * width;
    const std::int64_t run = stride == 1 ? extent : 1;
    for (std::int64_t i = 0; i < extent; i += run) to = std::copy_n(from + i * stride * width, run * width, to);
  }
  return gathered;
}

}  // namespace qtune
