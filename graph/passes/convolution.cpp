// A convolution's attributes, with every way of giving its padding resolved.
#include <algorithm>
#include <optional>
#include <string>

#include "base/format.h"
#include "graph/passes/geometry.h"

namespace qtune {
namespace {

/// Whether each list that the node gives is as long as it should be, and small enough to compute with.
std::optional<std::string> check_attributes(const Node& node, const Extents& kernel) {
  struct Rule {
    const char* name;
    std::size_t length;
    std::int64_t lowest;
  };
  const std::size_t axes = kernel.size();
  const std::size_t given_extents = node.list("output_shape").size() == axes + 2 ? axes + 2 : axes;
  for (const Rule& rule : {Rule{"strides", axes, 1}, Rule{"dilations", axes, 1}, Rule{"pads", 2 * axes, 0},
                           Rule{"output_padding", axes, 0}, Rule{"output_shape", given_extents, 1}}) {
    const Extents values = node.list(rule.name);
    const auto is_in_range = [&](std::int64_t value) { return value >= rule.lowest && value <= kMaxTensorElements; };
    if (values.empty() || (values.size() == rule.length && std::ranges::all_of(values, is_in_range))) continue;
    return text::format("its attribute {}, {}, is not valid", rule.name, text_of(values));
  }
  if (const Extents declared = node.list("kernel_shape"); !declared.empty() && declared != kernel) {
    return text::format("its kernel_shape is {}, but its weight's is {}", text_of(declared), text_of(kernel));
  }
  const std::string mode = node.word("auto_pad");
  if (mode.empty() || mode == "NOTSET" || mode == "VALID" || mode == "SAME_UPPER" || mode == "SAME_LOWER") {
    return std::nullopt;
  }
  return text::format("its attribute auto_pad, '{}', is not valid", mode);
}

/// An odd element goes at the end for SAME_UPPER, and else at the start.
void share_padding(Axis& axis, std::int64_t total, const std::string& mode) {
  total = std::max<std::int64_t>(total, 0);
  axis.pad_before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
  axis.pad_after = total - axis.pad_before;
}

/// Spatial axis `i` of the node's `count`.
Axis axis_of(const Node& node, const Convolution& conv, Axis axis, std::size_t i, std::size_t count) {
  const auto given = [&](const char* name, std::size_t position, std::int64_t fallback) {
    const Extents values = node.list(name);
    return values.empty() ? fallback : values[position];
  };
  axis.stride = given("strides", i, 1);
  axis.dilation = given("dilations", i, 1);
  axis.output_pad = conv.transposed ? given("output_padding", i, 0) : 0;

  const std::string mode = node.word("auto_pad");
  if (const Extents wanted = node.list("output_shape"); conv.transposed && !wanted.empty()) {
    const std::int64_t excess = conv.outputs(axis) - wanted[wanted.size() - count + i];
    share_padding(axis, excess, mode);
    if (excess < 0) axis.output_pad -= excess;
  } else if (mode.starts_with("SAME")) {
    const std::int64_t last_start = (axis.size - 1) / axis.stride * axis.stride;
    const std::int64_t reach = last_start + (axis.taps - 1) * axis.dilation + 1;
    share_padding(axis, conv.transposed ? conv.outputs(axis) - axis.size * axis.stride : reach - axis.size, mode);
  } else if (mode != "VALID") {
    axis.pad_before = given("pads", i, 0);
    axis.pad_after = given("pads", count + i, 0);
  }
  return axis;
}

ProductGeometry geometry_of(const Convolution& conv, std::size_t spatial_axes, bool channels_last) {
  ProductGeometry geometry{.workload = usual_product(conv), .output = {{conv.batch}, conv.filters}};
  geometry.workload.layout = channels_last ? Layout::nhwc : Layout::nchw;
  Extents& shape = geometry.output.shape;
  if (spatial_axes == 2) shape.push_back(conv.outputs(conv.y));
  shape.push_back(conv.outputs(conv.x));
  shape.insert(channels_last ? shape.end() : shape.begin() + 1, conv.filters);
  geometry.output.inner_axes = channels_last ? 0 : spatial_axes;

  const std::int64_t channels = conv.channels / conv.groups;
  const std::int64_t filters = conv.filters / conv.groups;
  const std::int64_t taps = conv.y.taps * conv.x.taps;
  geometry.weight_shape = conv.transposed ? Extents{conv.groups, channels, filters, taps}
                                          : Extents{conv.groups, 1, filters, channels * taps};
  geometry.weight_roles = {AxisRole::channels, AxisRole::reduction, AxisRole::channels, AxisRole::reduction};
  return geometry;
}

}  // namespace

std::variant<ProductGeometry, Obstacle> convolution_geometry(const Graph& graph, const ProductNode& product) {
  const Node& node = graph.nodes[product.node];
  const Extents& given = *graph[product.a.input].shape;
  const Extents& w = *graph[product.w.input].shape;
  const double groups = node.attribute("group", 1);
  Obstacle mismatch{Cause::shapes, text::format("its input, {}, does not fit its weight, {}, with group={}",
                                                text_of(given), text_of(w), groups)};
  if (given.size() != w.size() || w.size() < 3 || groups < 1 || groups > kMaxTensorElements) return mismatch;
  const std::size_t axes = w.size() - 2;
  if (axes > 2) return Obstacle{.reason = text::format("it is a {}-D convolution, and tasks are 1-D or 2-D", axes)};
  if (const auto complaint = check_attributes(node, {w.begin() + 2, w.end()})) return Obstacle{.reason = *complaint};

  const bool channels_last = node.attribute("channels_last", 0) != 0 || node.op.starts_with("com.ms.internal.nhwc.");
  Extents a = given;
  if (channels_last) std::rotate(a.begin() + 1, a.end() - 1, a.end());
  Convolution conv{.transposed = product.kind == Kind::transposed_convolution,
                   .batch = a[0],
                   .channels = a[1],
                   .groups = static_cast<std::int64_t>(groups)};
  conv.filters = conv.transposed ? w[1] * conv.groups : w[0];
  if (w[0] % conv.groups != 0 || conv.channels != (conv.transposed ? w[0] : w[1] * conv.groups)) return mismatch;
  if (axes == 2) conv.y = axis_of(node, conv, {a[2], w[2]}, 0, axes);
  conv.x = axis_of(node, conv, {a.back(), w.back()}, axes - 1, axes);
  if (conv.outputs(conv.y) < 1 || conv.outputs(conv.x) < 1) {
    return Obstacle{Cause::shapes, text::format("its input, {}, is too small to give an output", text_of(given))};
  }
  return geometry_of(conv, axes, channels_last);
}

}  // namespace qtune
