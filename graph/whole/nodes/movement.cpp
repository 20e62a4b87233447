// Operators that move elements by rules which do not depend on the data.
#include <algorithm>
#include <ranges>

#include "base/format.h"
#include "graph/whole/nodes/site.h"

namespace qtune::whole {
namespace {

/// The result gets its declared shape. Asking for the further inputs refuses those that depend on the data.
Results same_elements(const NodeSite& site) {
  site.numbers(1);
  return {site.input(0)};
}

Results dropout(const NodeSite& site) {
  if (site.has(2) && number_of(site.input(2)) != 0.0) throw NotCovered("it is in training mode");
  return {site.input(0), broadcast(site.flow.integer(1), site.input(0)->shape)};
}

Results transpose_node(const NodeSite& site) {
  Extents permutation = site.node.list("perm");
  if (permutation.empty()) {
    permutation = plain_order(site.input(0)->rank());
    std::ranges::reverse(permutation);
  }
  return {transpose(site.input(0), permutation)};
}

Results expand(const NodeSite& site) {
  site.numbers(1);
  return {broadcast(site.input(0), site.output_shape())};
}

Results tile(const NodeSite& site) {
  const Ref x = site.input(0);
  const Extents repeats = site.integers(1, "repeats");
  if (repeats.size() != x->rank()) throw NotCovered("its repeats do not fit its input");
  Extents once;
  Extents repeated;
  for (std::size_t axis = 0; axis < x->rank(); ++axis) {
    once.insert(once.end(), {1, x->shape[axis]});
    repeated.insert(repeated.end(), {repeats[axis], x->shape[axis]});
  }
  return {broadcast(reshape(x, once), repeated)};
}

Results slice_node(const NodeSite& site) {
  Ref x = site.input(0);
  const Extents starts = site.integers(1, "starts");
  site.numbers(2);  // the ends show in the output's shape
  Extents axes = site.integers(3, "axes");
  Extents steps = site.integers(4, "steps");
  if (axes.empty()) axes = plain_order(starts.size());
  steps.resize(starts.size(), 1);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const std::size_t axis = site.axis(axes.at(i), x->rank());
    const std::int64_t extent = x->shape[axis];
    const std::int64_t start = std::clamp<std::int64_t>(starts[i] < 0 ? starts[i] + extent : starts[i], 0, extent - 1);
    x = slice(x, axis, start, site.output_shape().at(axis), steps[i]);
  }
  return {x};
}

Results split_node(const NodeSite& site) {
  const Ref x = site.input(0);
  site.numbers(1);
  const std::size_t axis = site.axis_attribute(0, x->rank());
  Results parts;
  std::int64_t start = 0;
  for (std::size_t i = 0; i < site.node.outputs.size(); ++i) {
    const std::int64_t count = site.output_shape(i).at(axis);
    parts.push_back(count == 0 ? nullptr : slice(x, axis, start, count));
    start += count;
  }
  return parts;
}

Results concat_node(const NodeSite& site) {
  std::vector<Ref> parts;
  for (std::size_t i = 0; i < site.input_count(); ++i) {
    if (site.has(i)) parts.push_back(site.input(i));
  }
  return {concat(parts, site.axis_attribute(0, site.output_shape().size()))};
}

std::int32_t padded_position(const std::string& mode, std::int64_t position, std::int64_t extent) {
  const auto wrapped = [&](std::int64_t period) { return (position % period + period) % period; };
  if (mode == "wrap") return static_cast<std::int32_t>(wrapped(extent));
  if (mode == "edge" || extent == 1)
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(position, 0, extent - 1));
  if (mode != "reflect") throw NotCovered(text::format("its mode is '{}'", mode));
  const std::int64_t phase = wrapped(2 * extent - 2);
  return static_cast<std::int32_t>(phase < extent ? phase : 2 * extent - 2 - phase);
}

Ref pad_axis(Ref x, std::size_t axis, std::int64_t before, std::int64_t after, const NodeSite& site) {
  const std::int64_t cut = std::max<std::int64_t>(-before, 0);
  x = slice(x, axis, cut, x->shape[axis] - cut + std::min<std::int64_t>(after, 0));
  before = std::max<std::int64_t>(before, 0);
  after = std::max<std::int64_t>(after, 0);
  if (before == 0 && after == 0) return x;
  const std::string mode = site.node.word("mode");
  if (!mode.empty() && mode != "constant") {
    std::vector<std::int32_t> positions;
    for (std::int64_t i = -before; i < x->shape[axis] + after; ++i) {
      positions.push_back(padded_position(mode, i, x->shape[axis]));
    }
    return gather(x, site.flow.constant(positions, {std::ssize(positions)}), axis);
  }
  const Ref usual = x->is_real() ? site.real_attribute("value", 0) : like(x, 0);
  const Ref filler = convert(site.has(2) ? reshape(site.input(2), {}) : usual, x->type);
  const auto band = [&](std::int64_t width) {
    Extents shape = x->shape;
    shape[axis] = width;
    return broadcast(filler, shape);
  };
  std::vector<Ref> parts{x};
  if (before > 0) parts.insert(parts.begin(), band(before));
  if (after > 0) parts.push_back(band(after));
  return concat(parts, axis);
}

Results pad(const NodeSite& site) {
  Ref x = site.input(0);
  const Extents pads = site.integers(1, "pads");
  const Extents axes = site.has(3) ? site.integers(3, "axes") : plain_order(x->rank());
  if (pads.size() != 2 * axes.size()) throw NotCovered("its pads do not fit its input");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    x = pad_axis(x, site.axis(axes[i], x->rank()), pads[i], pads[axes.size() + i], site);
  }
  return {x};
}

std::int64_t block_size(const NodeSite& site) {
  const auto block = static_cast<std::int64_t>(site.node.attribute("blocksize", 0));
  if (block < 1 || site.input(0)->rank() != 4) throw NotCovered("its blocks do not fit its input");
  return block;
}

Results depth_to_space(const NodeSite& site) {
  const std::int64_t block = block_size(site);
  const Ref x = site.input(0);
  const Extents& in = x->shape;
  const std::int64_t channels = in[1] / block / block;
  if (site.node.word("mode") == "CRD") {
    return {transpose(reshape(x, {in[0], channels, block, block, in[2], in[3]}), {0, 1, 4, 2, 5, 3})};
  }
  return {transpose(reshape(x, {in[0], block, block, channels, in[2], in[3]}), {0, 3, 4, 1, 5, 2})};
}

Results space_to_depth(const NodeSite& site) {
  const std::int64_t block = block_size(site);
  const Ref x = site.input(0);
  const Extents& in = x->shape;
  const Ref blocks = reshape(x, {in[0], in[1], in[2] / block, block, in[3] / block, block});
  return {transpose(blocks, site.node.word("mode") == "CRD" ? Extents{0, 1, 3, 5, 2, 4} : Extents{0, 3, 5, 1, 2, 4})};
}

}  // namespace

Lowerings movement_lowerings() {
  return {
      {"Identity", same_elements},
      {"Reshape", same_elements},
      {"Flatten", same_elements},
      {"Squeeze", same_elements},
      {"Unsqueeze", same_elements},
      {"Dropout", dropout},
      {"Transpose", transpose_node},
      {"Expand", expand},
      {"Tile", tile},
      {"Slice", slice_node},
      {"Split", split_node},
      {"Concat", concat_node},
      {"Pad", pad},
      {"DepthToSpace", depth_to_space},
      {"SpaceToDepth", space_to_depth},
  };
}

}  // namespace qtune::whole
