// Pooling and resizing.
#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "graph/whole/nodes/site.h"
#include "tasks/operator.h"
#include "tasks/operators/pool.h"

namespace qtune::whole {
namespace {

/// An 8-bit image is pooled as it is. The maximum commutes with dequantizing, and the average takes the scale.
Ref add_pool(Ref image, Pooling pooling, std::int64_t height, std::int64_t width) {
  const auto parameter = [&](std::size_t i) { return i < image->inputs.size() ? number_of(image->inputs[i]) : 0.0; };
  const bool is_dequantized = is_dequantized_as_one(image) && is_8bit(image->inputs[0]->type) &&
                              parameter(1).value_or(0) > 0 && parameter(2).has_value();
  const Ref source = is_dequantized ? image->inputs[0] : convert(image, image->is_real() ? Type::f32 : image->type);
  if (!is_8bit(source->type) && source->type != Type::f32) throw NotCovered("it pools wide integers");
  pooling.batch = image->shape[0];
  pooling.channels = image->shape[1];
  pooling.a = source->type;
  pooling.out = pooling.kind == PoolKind::max ? source->type : Type::f32;
  const Ref planes = reshape(source, {pooling.batch, pooling.channels, pooling.y.size, pooling.x.size});
  Primitive call{
      .form = Form::call,
      .type = pooling.out,
      .shape = {pooling.batch, 1, 1, height * width * pooling.channels},
      .inputs = {reshape(transpose(planes, {0, 2, 3, 1}), {pooling.batch, 1, 1, image->elements() / pooling.batch})},
      .workload = workload_of(pooling),
      .operands = {"a"}};
  validate(call.workload);
  if (is_dequantized && pooling.kind != PoolKind::max) {
    call.scalars.set_scalar("a_scale_value", static_cast<float>(*parameter(1)));
    call.scalars.set_scalar("a_zero_value", static_cast<std::int32_t>(*parameter(2)));
  }
  const Ref pixels = reshape(image->flow->add(std::move(call)), {pooling.batch, height, width, pooling.channels});
  const Ref pooled = transpose(pixels, {0, 3, 1, 2});
  if (!is_dequantized || pooling.kind != PoolKind::max) return pooled;
  return dequantize(pooled, image->flow->scalar(*parameter(1)), image->flow->scalar(*parameter(2)));
}

/// Spatial axis `i` of the node's `count`, which gives that many outputs.
Axis window_axis(const Node& node, std::size_t i, std::size_t count, std::int64_t size, std::int64_t outputs) {
  const auto given = [&](const char* name, std::size_t position, std::int64_t usual) {
    const Extents values = node.list(name);
    return values.empty() ? usual : values.at(position);
  };
  Axis axis{size, given("kernel_shape", i, 1), given("strides", i, 1), given("dilations", i, 1)};
  const std::int64_t reach = (outputs - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
  const std::string mode = node.word("auto_pad");
  if (mode.starts_with("SAME")) {
    const std::int64_t total = std::max<std::int64_t>(reach - size, 0);
    axis.pad_before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.pad_after = total - axis.pad_before;
  } else if (mode != "VALID") {
    axis.pad_before = given("pads", i, 0);
    axis.pad_after = given("pads", count + i, 0);
  }
  axis.output_pad = std::max<std::int64_t>(reach - size - axis.pad_before - axis.pad_after, 0);
  return axis;
}

/// ONNX Runtime's integer operators may have their channels last.
Lowering in_either_layout(const std::function<Ref(Ref image, const Extents& output, const NodeSite&)>& function) {
  return [function](const NodeSite& site) -> Results {
    const Ref x = site.input(0);
    Extents output = site.output_shape();
    if (x->rank() < 3 || output.size() != x->rank()) throw NotCovered("its input is no image");
    if (!site.flag("channels_last")) return {function(x, output, site)};
    Extents to_first = plain_order(x->rank());
    Extents to_last = to_first;
    std::rotate(to_first.begin() + 1, to_first.end() - 1, to_first.end());
    std::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());
    std::rotate(output.begin() + 1, output.end() - 1, output.end());
    return {transpose(reshape(function(transpose(x, to_first), output, site), output), to_last)};
  };
}

Ref pool_windows(Ref image, const Extents& output, const NodeSite& site) {
  const std::size_t axes = image->rank() - 2;
  if (axes > 2) throw NotCovered(text::format("it is a {}-D pooling, and tasks are 1-D or 2-D", axes));
  Pooling pooling{.kind = site.flag("count_include_pad") ? PoolKind::average_of_padding : PoolKind::average};
  if (site.node.op == "MaxPool") pooling.kind = PoolKind::max;
  if (axes == 2) pooling.y = window_axis(site.node, 0, axes, image->shape[2], output[2]);
  pooling.x = window_axis(site.node, axes - 1, axes, image->shape.back(), output.back());
  return add_pool(image, pooling, axes == 2 ? output[2] : 1, output.back());
}

Extents pixel_axes(Ref image) {
  const Extents all = plain_order(image->rank());
  return {all.begin() + 2, all.end()};
}

/// Where an output pixel lies among the input's, in floats as ONNX Runtime computes it.
float source_of(const std::string& mode, float pixel, float scale, float from, float to) {
  if (mode == "asymmetric") return pixel / scale;
  if (mode == "align_corners") return to == 1 ? 0 : pixel * (from - 1) / (to - 1);
  if (mode == "tf_half_pixel_for_nn") return (pixel + 0.5F) / scale;
  if (mode == "pytorch_half_pixel" && to == 1) return 0;
  const float centred = (pixel + 0.5F) / scale - 0.5F;
  if (mode == "half_pixel_symmetric") return from / 2 * (1 - to / (scale * from)) + centred;
  if (mode.empty() || mode.ends_with("half_pixel")) return centred;
  throw NotCovered(text::format("its coordinates are '{}'", mode));
}

float nearest_to(float source, const std::string& mode) {
  if (mode == "floor") return std::floor(source);
  if (mode == "ceil") return std::ceil(source);
  return mode == "round_prefer_ceil" ? std::floor(source + 0.5F) : std::ceil(source - 0.5F);
}

float cubic_weight(float distance, float a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

/// A weighted sum of 2 or 4 neighbours along one axis.
Ref interpolate(Ref x, std::size_t axis, const std::vector<float>& sources, const NodeSite& site) {
  const int reach = site.node.word("mode") == "cubic" ? 2 : 1;
  const auto a = static_cast<float>(site.node.attribute("cubic_coeff_a", -0.75));
  const Extents count{std::ssize(sources)};
  Ref sum = nullptr;
  for (int tap = 1 - reach; tap <= reach; ++tap) {
    std::vector<std::int32_t> positions;
    std::vector<float> weights;
    for (const float source : sources) {
      const float neighbour = std::floor(source) + static_cast<float>(tap);
      const float distance = std::abs(source - neighbour);
      positions.push_back(static_cast<std::int32_t>(neighbour));
      weights.push_back(reach == 1 ? 1 - distance : cubic_weight(distance, a));
    }
    const Ref term = mul(gather(x, site.flow.constant(positions, count), axis),
                         along(site.flow.constant(weights, count), axis, x->rank()));
    sum = sum != nullptr ? add(sum, term) : term;
  }
  return sum;
}

/// The scale of each axis.
std::vector<float> resize_scales(const NodeSite& site, bool is_old) {
  const Extents& from = site.input(0)->shape;
  std::vector<float> scales;
  scales.reserve(from.size());
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    scales.push_back(static_cast<float>(site.output_shape().at(axis)) / static_cast<float>(from[axis]));
  }
  site.numbers(3);
  std::vector<double> given = site.numbers(is_old ? 1 : 2);
  if (const auto entry = site.node.attributes.find("scales"); entry != site.node.attributes.end()) {
    if (const auto* const list = std::get_if<std::vector<float>>(&entry->second))
      given.assign(list->begin(), list->end());
  }
  const Extents axes = site.node.attributes.contains("axes") ? site.node.list("axes") : plain_order(from.size());
  for (std::size_t i = 0; i < given.size(); ++i)
    scales[site.axis(axes.at(i), from.size())] = static_cast<float>(given[i]);
  return scales;
}

Results resize(const NodeSite& site) {
  const Node& node = site.node;
  const std::string policy = node.word("keep_aspect_ratio_policy");
  if (site.flag("antialias") || site.flag("exclude_outside") || (!policy.empty() && policy != "stretch")) {
    throw NotCovered("it has antialias, exclude_outside or keep_aspect_ratio_policy");
  }
  const bool is_old = site.opset() < 11;
  const bool is_nearest = node.word("mode").empty() || node.word("mode") == "nearest";
  Ref x = site.input(0);
  if (!is_nearest && !x->is_real()) throw NotCovered("it interpolates integers");
  const std::vector<float> scales = resize_scales(site, is_old);
  const std::string coordinates = is_old ? "asymmetric" : node.word("coordinate_transformation_mode");
  std::vector<Ref> positions;
  for (std::size_t axis = 0; axis < x->rank(); ++axis) {
    const std::int64_t count = site.output_shape()[axis];
    positions.push_back(site.flow.iota(x->rank(), axis, count));
    if (scales[axis] == 1 && count == x->shape[axis]) continue;
    std::vector<float> sources(count);
    std::vector<std::int32_t> nearest(count);
    const std::string old_rounding = scales[axis] < 1 ? "ceil" : "floor";
    for (std::int64_t i = 0; i < count; ++i) {
      sources[i] = source_of(coordinates, static_cast<float>(i), scales[axis], static_cast<float>(x->shape[axis]),
                             static_cast<float>(count));
      nearest[i] = static_cast<std::int32_t>(nearest_to(sources[i], is_old ? old_rounding : node.word("nearest_mode")));
    }
    if (is_nearest) {
      positions.back() = site.flow.constant(nearest, positions.back()->shape);
    } else {
      x = interpolate(x, axis, sources, site);
    }
  }
  return {is_nearest ? take(x, positions) : x};
}

}  // namespace

Ref global_average(Ref image) {
  if (image->rank() != 4 || image->order.back() != 1) return mean(image, pixel_axes(image));
  const Extents& shape = image->shape;
  return add_pool(image, {.kind = PoolKind::average, .y = {shape[2], shape[2]}, .x = {shape[3], shape[3]}}, 1, 1);
}

Lowerings image_lowerings() {
  using Site = const NodeSite&;
  return {
      {"MaxPool", in_either_layout(pool_windows)},
      {"AveragePool", in_either_layout(pool_windows)},
      {"GlobalAveragePool", in_either_layout([](Ref image, const Extents&, Site) { return global_average(image); })},
      {"GlobalMaxPool", in_either_layout([](Ref image, const Extents&, Site) {
         return reduce(Op::greatest, image, pixel_axes(image));
       })},
      {"Resize", resize},
      {"Upsample", resize},
  };
}

}  // namespace qtune::whole
