#include "tasks/onnx/dense.h"

#include "tasks/onnx/epilogue.h"
#include "text/format.h"

namespace qtune::importer {
namespace {

/// Why a product is no dense workload, if it is none.
using Objection = std::optional<std::string>;

bool is_per_tensor(const Graph& graph, const std::string& name) { return name.empty() || graph[name].is_single(); }

bool is_per_tensor(const Graph& graph, const Operand& operand) {
  return is_per_tensor(graph, operand.scale) && is_per_tensor(graph, operand.zero);
}

/// The axis of `data` along which a Dequantize's scales run.
std::int64_t axis_of(const Graph& graph, const Operand& operand) {
  return *operand.axis < 0 ? *operand.axis + std::ssize(*graph[operand.data].shape) : *operand.axis;
}

Objection check_attributes(const Node& node, const Product& product) {
  if (node.attribute("transA", 0) != 0) return "its activation is transposed (transA)";
  if (node.attribute("alpha", 1) != 1) return "its alpha is not 1";
  if (node.attribute("beta", 1) != 1 && !product.bias_f32.empty()) return "its beta is not 1";
  return std::nullopt;
}

Objection check_activation(const Graph& graph, const Operand& a) {
  if (a.transposed || a.shuffled) return "its activation is transposed after it is dequantized";
  if (is_per_tensor(graph, a)) return std::nullopt;
  if (a.blocked) return "its activation is quantized in blocks";
  const bool along_k = a.axis && axis_of(graph, a) == std::ssize(*graph[a.data].shape) - 1;
  return text::format("its activation has a {} for each {}", is_per_tensor(graph, a.scale) ? "zero point" : "scale",
                      along_k ? "element of the reduction axis" : "row");
}

Objection check_weight(const Graph& graph, const Operand& w, WeightLayout layout, const Channels& channels) {
  if (w.shuffled) return "its weight is transposed and then reshaped after it is dequantized";
  if (is_per_tensor(graph, w)) return std::nullopt;
  if (w.blocked) return "its weight is quantized in blocks";
  if (w.reshaped) return "its weight has several scales and is reshaped after it is dequantized";
  if (w.axis && axis_of(graph, w) != (layout == WeightLayout::kn ? 1 : 0)) {
    return "its weight's scales run along the reduction axis";
  }
  for (const std::string& name : {w.scale, w.zero}) {
    if (!is_per_tensor(graph, name) && !is_per_channel(graph[name], {channels.count, 2})) {
      return "its weight's scales or zero points are neither one nor one for each output channel";
    }
  }
  return std::nullopt;
}

Objection check_output(const Graph& graph, const Product& product, const Channels& channels) {
  for (const std::string& bias : {product.bias_i32, product.bias_f32}) {
    if (!bias.empty() && !is_per_channel(graph[bias], channels)) return "its bias is not one value for each channel";
  }
  if (!is_per_tensor(graph, product.out_scale) || !is_per_tensor(graph, product.out_zero)) {
    return "its output has more than one scale or zero point";
  }
  if (!product.out_scale.empty() && !is_8bit(type_of(graph[product.out_zero].element).value_or(Type::f32))) {
    return "its output has a scale but no 8-bit zero point";
  }
  for (const std::string& name : {product.a.scale, product.w.scale, product.out_scale, product.bias_f32}) {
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
Type result_of(const Graph& graph, const Product& product) {
  if (!product.out_scale.empty()) return *type_of(graph[product.out_zero].element);
  if (product.w.scale.empty()) return Type::s32;
  const Element real = graph[product.w.axis ? product.w.input : product.w.scale].element;
  return real == Element::f16 ? Type::f16 : Type::f32;
}

Match match_of(const Graph& graph, const Product& product, const Dense& shape, WeightLayout layout) {
  const Operand& a = product.a;
  const Operand& w = product.w;
  const ZeroPoint w_zero = zero_point_of(graph, w.zero);
  return {
      .workload = {.shape = shape,
                   .a = product.quantizes_a ? Type::u8 : *type_of(element_of(graph, a)),
                   .w = *type_of(element_of(graph, w)),
                   .out = result_of(graph, product),
                   .a_zero = product.quantizes_a ? ZeroPoint::tensor : zero_point_of(graph, a.zero),
                   .w_zero = w_zero,
                   .w_layout = layout,
                   .constant_weights = graph[w.data].constant && (w_zero == ZeroPoint::none || graph[w.zero].constant)},
      .nodes = {product.node},
      .a = a.data,
      .a_scale = a.scale,
      .a_zero = a.zero,
      .quantizes_a = product.quantizes_a,
      .w = w.data,
      .w_scale = w.scale,
      .w_zero = w.zero,
      .bias_i32 = product.bias_i32,
      .bias_f32 = product.bias_f32,
      .out_scale = product.out_scale,
      .out_zero = product.out_zero,
      .output = graph.nodes[product.node].output,
  };
}

}  // namespace

std::variant<Match, Obstacle> match_dense(const Graph& graph, const Product& product) {
  const Node& node = graph.nodes[product.node];
  if (product.a.data.empty() || product.w.data.empty()) return Obstacle{.reason = "it lacks an operand"};
  if (const auto objection = check_attributes(node, product)) return Obstacle{.reason = *objection};
  const Extents& a = *graph[product.a.input].shape;
  const Extents& w = *graph[product.w.input].shape;
  if (w.size() != 2) {
    return Obstacle{.reason =
                        text::format("its second operand has rank {}: batched matmuls are not supported", w.size())};
  }

  const bool trans_b = node.attribute("transB", 0) != 0;
  const std::int64_t k = w[trans_b ? 1 : 0];
  const std::int64_t n = w[trans_b ? 0 : 1];
  if (a.empty() || a.back() != k) {
    return Obstacle{Cause::shapes, text::format("its operands, {} and {}, do not multiply", text_of(a), text_of(w))};
  }
  if (elements_of(a) == 0 || n == 0) return Obstacle{Cause::shapes, "one of its operands is empty"};

  const WeightLayout layout = trans_b != product.w.transposed ? WeightLayout::nk : WeightLayout::kn;
  const Channels channels{.count = n, .rank = a.size()};
  for (const Objection& objection :
       {check_activation(graph, product.a), check_weight(graph, product.w, layout, channels),
        check_output(graph, product, channels)}) {
    if (objection) return Obstacle{.reason = *objection};
  }
  Match match = match_of(graph, product, {.m = elements_of({a.begin(), a.end() - 1}), .n = n, .k = k}, layout);
  fold_epilogue(graph, channels, match);
  return match;
}

}  // namespace qtune::importer
