#include "graph/passes/product.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/format.h"

namespace qtune {
namespace {

/// The positions of an integer operator's inputs.
struct Signature {
  static constexpr std::size_t kNone = 99;
  std::size_t a_scale = kNone;
  std::size_t a_zero = kNone;
  std::size_t w = kNone;
  std::size_t w_scale = kNone;
  std::size_t w_zero = kNone;
  std::size_t bias_i32 = kNone;
  std::size_t bias_f32 = kNone;
  std::size_t out_scale = kNone;
  std::size_t out_zero = kNone;
};

constexpr Signature kInteger{.a_zero = 2, .w = 1, .w_zero = 3};
constexpr Signature kQLinear{
    .a_scale = 1, .a_zero = 2, .w = 3, .w_scale = 4, .w_zero = 5, .bias_i32 = 8, .out_scale = 6, .out_zero = 7};
constexpr Signature kQGemm{
    .a_scale = 1, .a_zero = 2, .w = 3, .w_scale = 4, .w_zero = 5, .bias_i32 = 6, .out_scale = 7, .out_zero = 8};
constexpr Signature kToFloat{.a_scale = 2, .a_zero = 4, .w = 1, .w_scale = 3, .w_zero = 5, .bias_f32 = 6};
constexpr Signature kDynamic{.w = 1, .w_scale = 2, .w_zero = 3, .bias_f32 = 4};
constexpr Signature kQAttention{.a_scale = 3, .a_zero = 6, .w = 1, .w_scale = 4, .w_zero = 7, .bias_f32 = 2};

const Obstacle kEinsum{Cause::unsupported, "Einsum is not supported"};
const Obstacle kAttention{Cause::unsupported, "matmuls inside a fused attention operator are not supported"};
const Obstacle kRecurrence{Cause::unsupported, "matmuls inside a recurrent operator are not supported"};
const Obstacle kFusion{Cause::unsupported, "float operators that ONNX Runtime has fused are not supported"};
const Obstacle kOrdered{Cause::unsupported, "operators on cuBLASLt's orders are not supported"};
const Obstacle kFourBits{Cause::weight_only, "it is weight-only: 4-bit weights meet float activations"};
const Obstacle kNBits{Cause::weight_only, "it is weight-only: MatMulNBits takes float activations"};
const Obstacle kExperts{Cause::weight_only, "it is weight-only: QMoE takes float activations"};
const Obstacle kSixteenBits{Cause::width, "its operands are int16, not 8-bit integers"};
const Obstacle kFloat8{Cause::width, "its operands are float8, not 8-bit integers"};

/// When an operator counts as quantized.
enum class When {
  always,
  dequantized,  // if one of its first two inputs comes from a Dequantize
  never,
};

struct Multiplier {
  Kind kind;
  When is_quantized;
  const Obstacle* obstacle = nullptr;    // of an operator that is never a task
  const Signature* signature = nullptr;  // of an operator on 8-bit integers
  bool saturates = false;
};

constexpr Multiplier integer(Kind kind, const Signature& signature, bool saturates) {
  return {kind, When::always, nullptr, &signature, saturates};
}

const std::map<std::string, Multiplier> kMultipliers{
    {"MatMul", {Kind::matmul, When::dequantized}},
    {"Gemm", {Kind::matmul, When::dequantized}},
    {"Conv", {Kind::convolution, When::dequantized}},
    {"ConvTranspose", {Kind::transposed_convolution, When::dequantized}},

    {"MatMulInteger", integer(Kind::matmul, kInteger, /*saturates=*/true)},
    {"ConvInteger", integer(Kind::convolution, kInteger, true)},
    {"QLinearMatMul", integer(Kind::matmul, kQLinear, true)},
    {"QLinearConv", integer(Kind::convolution, kQLinear, true)},
    {"QGemm", integer(Kind::matmul, kQGemm, true)},
    {"MatMulIntegerToFloat", integer(Kind::matmul, kToFloat, true)},
    {"DynamicQuantizeMatMul", integer(Kind::matmul, kDynamic, true)},
    {"QAttention", integer(Kind::matmul, kQAttention, false)},  // the product is its projection
    {"QLinearConvTranspose", integer(Kind::transposed_convolution, kQLinear, false)},
    {"com.ms.internal.nhwc.QLinearConv", integer(Kind::convolution, kQLinear, false)},
    {"com.ms.internal.nhwc.QLinearConvTranspose", integer(Kind::transposed_convolution, kQLinear, false)},

    {"DynamicQuantizeLSTM", {Kind::recurrence, When::always, &kRecurrence}},
    {"QOrderedMatMul", {Kind::matmul, When::always, &kOrdered}},
    {"QOrderedAttention", {Kind::attention, When::always, &kOrdered}},
    {"QOrderedLongformerAttention", {Kind::attention, When::always, &kOrdered}},
    {"MatMulNBits", {Kind::matmul, When::always, &kNBits}},
    {"QMoE", {Kind::matmul, When::always, &kExperts}},
    {"MatMulBnb4", {Kind::matmul, When::always, &kFourBits}},
    {"MatMulFpQ4", {Kind::matmul, When::always, &kFourBits}},
    {"MatMulInteger16", {Kind::matmul, When::always, &kSixteenBits}},
    {"GemmFloat8", {Kind::matmul, When::always, &kFloat8}},

    {"FusedConv", {Kind::convolution, When::dequantized, &kFusion}},
    {"FusedMatMul", {Kind::matmul, When::dequantized, &kFusion}},
    {"FusedGemm", {Kind::matmul, When::dequantized, &kFusion}},
    {"Einsum", {Kind::einsum, When::dequantized, &kEinsum}},
    {"Attention", {Kind::attention, When::dequantized, &kAttention}},
    {"LSTM", {Kind::recurrence, When::dequantized, &kRecurrence}},
    {"GRU", {Kind::recurrence, When::dequantized, &kRecurrence}},
    {"RNN", {Kind::recurrence, When::dequantized, &kRecurrence}},

    {"TransposeMatMul", {Kind::matmul, When::never}},
    {"DeformConv", {Kind::convolution, When::never}},
    {"GroupQueryAttention", {Kind::attention, When::never}},
    {"MultiHeadAttention", {Kind::attention, When::never}},
};

/// Null for a node that multiplies no matrices.
const Multiplier* multiplier_of(const Node& node) {
  const auto entry = kMultipliers.find(node.op);
  return entry == kMultipliers.end() ? nullptr : &entry->second;
}

ProductNode read_integer_form(const Node& node, const Signature& at) {
  const auto operand = [&](std::size_t data, std::size_t scale, std::size_t zero) {
    return TracedOperand{node.input(data), node.input(data), node.input(scale), node.input(zero)};
  };
  return {.a = operand(0, at.a_scale, at.a_zero),
          .w = operand(at.w, at.w_scale, at.w_zero),
          .quantizes_a = node.op == "DynamicQuantizeMatMul",
          .bias_i32 = node.input(at.bias_i32),
          .bias_f32 = node.input(at.bias_f32),
          .out_scale = node.input(at.out_scale),
          .out_zero = node.input(at.out_zero)};
}

/// ONNX Runtime's fusion takes the factors of a Mul in the order in which it finds them, and its kernel sorts them out.
void unswap_scales(const Graph& graph, ProductNode& product) {
  const Tensor& first = graph[product.a.scale];
  if (first.shape && !first.is_single() && graph[product.w.scale].is_single())
    std::swap(product.a.scale, product.w.scale);
}

ProductNode read_float_form(const Graph& graph, const Node& node) {
  const Tensor& first = graph[node.input(0)];
  const Tensor& second = graph[node.input(1)];
  const auto a = trace_operand(graph, node.input(0));
  const auto w = trace_operand(graph, node.input(1));
  ProductNode product{.is_quantized = first.dequantized || second.dequantized,
                      .a = a.value_or(TracedOperand{node.input(0)}),
                      .w = w.value_or(TracedOperand{node.input(1)}),
                      .bias_f32 = node.input(2)};
  if (!first.dequantized && second.constant) {
    product.obstacle = {Cause::weight_only, "it is weight-only: its activation is float"};
  } else if (!first.dequantized || !second.dequantized) {
    product.obstacle = {Cause::float_operand,
                        text::format("its {} operand is float", first.dequantized ? "second" : "first")};
  } else if (!a || !w) {
    product.obstacle = {
        Cause::unsupported,
        text::format("its {} operand is sliced, joined or rearranged after it is dequantized", a ? "second" : "first")};
  }
  return product;
}

std::optional<Obstacle> width_obstacle(const Graph& graph, const ProductNode& product) {
  for (const TracedOperand* operand : {&product.w, &product.a}) {
    const Element element = element_of(graph, *operand);
    const bool is_quantized_inside = product.quantizes_a && operand == &product.a;
    if (element == Element::s8 || element == Element::u8 || element == Element::unknown || is_quantized_inside)
      continue;
    return Obstacle{Cause::width, text::format("its {} is {}, not an 8-bit integer",
                                               operand == &product.w ? "weight" : "activation", name_of(element))};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Kind> kind_of(const Node& node) {
  const Multiplier* const multiplier = multiplier_of(node);
  return multiplier == nullptr ? std::nullopt : std::optional(multiplier->kind);
}

bool is_float_product(const Node& node) {
  const Multiplier* const multiplier = multiplier_of(node);
  return multiplier != nullptr && multiplier->is_quantized == When::dequantized && multiplier->obstacle == nullptr;
}

bool is_float_convolution(const Node& node) { return is_float_product(node) && kind_of(node) != Kind::matmul; }

std::optional<WeightInputs> saturating_weights(const Node& node) {
  const Multiplier* const multiplier = multiplier_of(node);
  if (multiplier == nullptr || !multiplier->saturates) return std::nullopt;
  return WeightInputs{multiplier->signature->w, multiplier->signature->w_zero};
}

std::optional<ProductNode> read_product(const Graph& graph, NodeId id) {
  const Node& node = graph.nodes[id];
  const Multiplier* const multiplier = multiplier_of(node);
  if (multiplier == nullptr || multiplier->is_quantized == When::never) return std::nullopt;
  ProductNode product;
  if (multiplier->signature != nullptr) product = read_integer_form(node, *multiplier->signature);
  if (multiplier->is_quantized == When::dequantized) product = read_float_form(graph, node);
  if (node.op == "MatMulIntegerToFloat") unswap_scales(graph, product);
  product.node = id;
  product.kind = multiplier->kind;
  product.output = node.op == "QAttention" ? "" : node.output();
  if (node.attribute("transA", 0) != 0) product.a.transpositions.push_back({product.a.input, {1, 0}});
  if (node.attribute("transB", 0) != 0) product.w.transpositions.push_back({product.w.input, {1, 0}});

  // The most basic obstacle is the one reported: a 4-bit Einsum would be no task even if an 8-bit one were.
  std::optional<Obstacle>& obstacle = product.obstacle;
  if (const auto of_width = width_obstacle(graph, product)) obstacle = of_width;
  if (!obstacle && node.is_in_subgraph()) {
    obstacle = {Cause::subgraph, "it is inside a subgraph of " + graph.scope(node.scope).owner};
  }
  if (!obstacle && multiplier->obstacle != nullptr) obstacle = *multiplier->obstacle;
  return product;
}

std::vector<ProductNode> find_products(const Graph& graph) {
  std::vector<ProductNode> products;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    std::optional<ProductNode> product = read_product(graph, id);
    if (product && product->is_quantized) products.push_back(std::move(*product));
  }
  return products;
}

std::vector<std::string> tensors_of(const ProductNode& product) {
  std::vector<std::string> names{product.bias_i32, product.bias_f32, product.out_scale, product.out_zero};
  std::ranges::move(tensors_of(product.a), std::back_inserter(names));
  std::ranges::move(tensors_of(product.w), std::back_inserter(names));
  return names;
}

}  // namespace qtune
