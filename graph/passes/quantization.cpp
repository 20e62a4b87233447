#include "graph/passes/quantization.h"

#include <algorithm>

#include "base/format.h"
#include "graph/passes/epilogue.h"

namespace qtune {
namespace {

/// Why a product is no workload, if it is none.
using Objection = std::optional<std::string>;

Objection check_activation(const Graph& graph, const ProductNode& product) {
  const TracedOperand& a = product.a;
  if (is_per_tensor(graph, a)) return std::nullopt;
  if (a.blocked) return "its activation is quantized in blocks";
  const char* const what = graph.is_at_most_one(a.scale) ? "zero point" : "scale";
  if (product.kind != Kind::matmul) return text::format("its activation has more than one {}", what);
  const auto scales = a.axis ? walk_of_scales(graph, a) : std::nullopt;
  const bool along_k = scales && !scales->empty() && scales->back().stride != 0;
  return text::format("its activation has a {} for each {}", what, along_k ? "element of the reduction axis" : "row");
}

/// Sets the walk that gives each output channel's scale and zero point.
Objection check_weight(const Graph& graph, const TracedOperand& w, const ProductGeometry& geometry, Walk& channels) {
  constexpr const char* kIrregular =
      "its weight's scales or zero points are neither one nor one for each output channel";
  channels = in_order(geometry.output.channels);
  if (is_per_tensor(graph, w)) return std::nullopt;
  if (w.blocked) return "its weight is quantized in blocks";
  if (!w.axis) {
    const Output row{*graph[w.input].shape, geometry.output.channels, 0, geometry.output.has_fixed_channels};
    const auto fits = [&](const std::string& name) {
      return graph.is_at_most_one(name) || is_per_channel(graph[name], row);
    };
    return fits(w.scale) && fits(w.zero) ? Objection() : kIrregular;
  }

  for (const std::string& name : {w.scale, w.zero}) {
    const bool is_single_for_now = !graph.is_at_most_one(name) && elements_of(*graph[name].shape) == 1;
    if (is_single_for_now) return "its weight has one scale or zero point at these sizes, and more at others";
  }
  const auto scales = walk_of_scales(graph, w);
  const auto axes = scales ? split(*scales, geometry.weight_shape) : std::nullopt;
  if (!axes) return kIrregular;
  channels.clear();
  for (std::size_t i = 0; i < axes->size(); ++i) {
    const Walk& axis = (*axes)[i];
    const AxisRole role = geometry.weight_roles[i];
    if (role == AxisRole::channels) {
      channels = join({channels, axis});
    } else if (std::ranges::any_of(axis, [](const Loop& loop) { return loop.stride != 0; })) {
      return text::format("its weight's scales run along {}",
                          role == AxisRole::batch ? "a batch axis" : "the reduction axis");
    }
  }
  return std::nullopt;
}

Objection check_output(const Graph& graph, const ProductNode& product, const Output& output) {
  Output row = output;
  row.inner_axes = 0;  // a convolution's own bias is a vector, wherever its channels lie
  for (const std::string& bias : {product.bias_i32, product.bias_f32}) {
    if (!bias.empty() && !is_per_channel(graph[bias], row)) return "its bias is not one value for each channel";
  }
  if (!graph.is_at_most_one(product.out_scale) || !graph.is_at_most_one(product.out_zero)) {
    return "its output has more than one scale or zero point";
  }
  if (!product.out_scale.empty() && !is_8bit(type_of(graph[product.out_zero].element).value_or(Type::f32))) {
    return "its output has a scale but no 8-bit zero point";
  }
  const std::string read = product.w.axis ? product.w.input : "";
  for (const std::string& name : {read, product.a.scale, product.w.scale, product.out_scale, product.bias_f32}) {
    const Element element = graph[name].element;
    if (!name.empty() && !is_real(element)) return text::format("it computes in {}", name_of(element));
  }
  return std::nullopt;
}

ZeroPoint zero_point_of(const Graph& graph, const std::string& name) {
  if (graph.is_zero(name)) return ZeroPoint::none;
  return graph[name].is_single() ? ZeroPoint::tensor : ZeroPoint::channel;
}

/// The type that the node itself writes.
Type result_of(const Graph& graph, const ProductNode& product) {
  if (!product.out_scale.empty()) return *type_of(graph[product.out_zero].element);
  if (product.w.scale.empty()) return Type::s32;
  const Element real = graph[product.w.axis ? product.w.input : product.w.scale].element;
  return real == Element::f16 ? Type::f16 : Type::f32;
}

Product with_types(const Graph& graph, const ProductNode& product, Product workload) {
  const TracedOperand& w = product.w;
  workload.a = product.quantizes_a ? Type::u8 : *type_of(element_of(graph, product.a));
  workload.w = *type_of(element_of(graph, w));
  workload.out = result_of(graph, product);
  workload.a_zero = product.quantizes_a ? ZeroPoint::tensor : zero_point_of(graph, product.a.zero);
  workload.w_zero = zero_point_of(graph, w.zero);
  workload.constant_weights &= graph[w.data].constant && (workload.w_zero == ZeroPoint::none || graph[w.zero].constant);
  return workload;
}

}  // namespace

std::variant<Match, Obstacle> match_quantization(const Graph& graph, const ProductNode& product,
                                                 const ProductGeometry& geometry) {
  const TracedOperand& a = product.a;
  const TracedOperand& w = product.w;
  const auto a_walk = walk_of(graph, a);
  const auto w_walk = walk_of(graph, w);
  if (!a_walk || !w_walk) {
    return Obstacle{.reason = text::format("its {} operand is shuffled after it is dequantized, in an order that "
                                           "no strides describe",
                                           a_walk ? "second" : "first")};
  }
  Walk channels;
  for (const Objection& objection : {check_activation(graph, product), check_weight(graph, w, geometry, channels),
                                     check_output(graph, product, geometry.output)}) {
    if (objection) return Obstacle{.reason = *objection};
  }
  return Match{.workload = with_types(graph, product, geometry.workload),
               .nodes = {product.node},
               .a = {a.data, *a_walk, a.input},
               .a_scale = a.scale,
               .a_zero = a.zero,
               .quantizes_a = product.quantizes_a,
               .w = {w.data, *w_walk, w.input},
               .w_scale = w.scale,
               .w_zero = w.zero,
               .w_channels = channels,
               .bias_i32 = product.bias_i32,
               .bias_f32 = product.bias_f32,
               .out_scale = product.out_scale,
               .out_zero = product.out_zero,
               .output = product.output,
               .output_shape = geometry.output.shape};
}

}  // namespace qtune
