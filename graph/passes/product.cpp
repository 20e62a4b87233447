#include "graph/passes/product.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/format.h"

namespace qtune::importer {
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

const std::map<std::string, Signature> kIntegerOperators{
    {"MatMulInteger", kInteger},
    {"ConvInteger", kInteger},
    {"QLinearMatMul", kQLinear},
    {"QLinearConv", kQLinear},
    {"QLinearConvTranspose", kQLinear},
    {"com.ms.internal.nhwc.QLinearConv", kQLinear},
    {"com.ms.internal.nhwc.QLinearConvTranspose", kQLinear},
    {"QGemm",
     {.a_scale = 1, .a_zero = 2, .w = 3, .w_scale = 4, .w_zero = 5, .bias_i32 = 6, .out_scale = 7, .out_zero = 8}},
    {"MatMulIntegerToFloat", {.a_scale = 2, .a_zero = 4, .w = 1, .w_scale = 3, .w_zero = 5, .bias_f32 = 6}},
    {"DynamicQuantizeMatMul", {.w = 1, .w_scale = 2, .w_zero = 3, .bias_f32 = 4}},
    {"QAttention", {.a_scale = 3, .a_zero = 6, .w = 1, .w_scale = 4, .w_zero = 7, .bias_f32 = 2}},
};

const Obstacle kAttention{Cause::unsupported, "matmuls inside a fused attention operator are not supported"};
const Obstacle kRecurrence{Cause::unsupported, "matmuls inside a recurrent operator are not supported"};
const Obstacle kFusion{Cause::unsupported, "float operators that ONNX Runtime has fused are not supported"};
const Obstacle kOrdered{Cause::unsupported, "operators on cuBLASLt's orders are not supported"};
const Obstacle kFourBits{Cause::weight_only, "it is weight-only: 4-bit weights meet float activations"};

/// Operators that are quantized by their nature, and never a task.
const std::map<std::string, Obstacle> kOtherQuantizedOperators{
    {"DynamicQuantizeLSTM", kRecurrence},
    {"QOrderedMatMul", kOrdered},
    {"QOrderedAttention", kOrdered},
    {"QOrderedLongformerAttention", kOrdered},
    {"MatMulNBits", {Cause::weight_only, "it is weight-only: MatMulNBits takes float activations"}},
    {"QMoE", {Cause::weight_only, "it is weight-only: QMoE takes float activations"}},
    {"MatMulBnb4", kFourBits},
    {"MatMulFpQ4", kFourBits},
    {"MatMulInteger16", {Cause::width, "its operands are int16, not 8-bit integers"}},
    {"GemmFloat8", {Cause::width, "its operands are float8, not 8-bit integers"}},
};

/// Operators that are quantized when one of their first two inputs comes from a Dequantize.
const std::map<std::string, std::optional<Obstacle>> kFloatOperators{
    {"MatMul", std::nullopt},  {"Gemm", std::nullopt},
    {"Conv", std::nullopt},    {"ConvTranspose", std::nullopt},
    {"FusedConv", kFusion},    {"FusedMatMul", kFusion},
    {"FusedGemm", kFusion},    {"Einsum", Obstacle{Cause::unsupported, "Einsum is not supported"}},
    {"Attention", kAttention}, {"LSTM", kRecurrence},
    {"GRU", kRecurrence},      {"RNN", kRecurrence},
};

Product read_integer_form(const Node& node, const Signature& at) {
  const auto operand = [&](std::size_t data, std::size_t scale, std::size_t zero) {
    return Operand{node.input(data), node.input(data), node.input(scale), node.input(zero)};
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
void unswap_scales(const Graph& graph, Product& product) {
  const Tensor& first = graph[product.a.scale];
  if (first.shape && !first.is_single() && graph[product.w.scale].is_single())
    std::swap(product.a.scale, product.w.scale);
}

std::optional<Product> read_qdq_form(const Graph& graph, const Node& node) {
  const Tensor& first = graph[node.input(0)];
  const Tensor& second = graph[node.input(1)];
  if (!first.dequantized && !second.dequantized) return std::nullopt;
  const auto a = trace_operand(graph, node.input(0));
  const auto w = trace_operand(graph, node.input(1));
  Product product{.a = a.value_or(Operand{}), .w = w.value_or(Operand{}), .bias_f32 = node.input(2)};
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

std::optional<Obstacle> width_obstacle(const Graph& graph, const Product& product) {
  for (const Operand* operand : {&product.w, &product.a}) {
    const Element element = element_of(graph, *operand);
    const bool is_quantized_inside = product.quantizes_a && operand == &product.a;
    if (element == Element::s8 || element == Element::u8 || element == Element::unknown || is_quantized_inside)
      continue;
    return Obstacle{Cause::width, text::format("its {} is {}, not an 8-bit integer",
                                               operand == &product.w ? "weight" : "activation", name_of(element))};
  }
  return std::nullopt;
}

Kind kind_of(const std::string& op) {
  if (op.ends_with("ConvTranspose")) return Kind::transposed_convolution;
  return op.ends_with("Conv") || op == "ConvInteger" ? Kind::convolution : Kind::matmul;
}

/// The most basic obstacle is the one reported: a 4-bit Einsum would be no task even if an 8-bit one were.
std::optional<Product> read_product(const Graph& graph, const Node& node) {
  std::optional<Product> product;
  std::optional<Obstacle> of_operator;
  if (const auto integer = kIntegerOperators.find(node.op); integer != kIntegerOperators.end()) {
    product = read_integer_form(node, integer->second);
    if (node.op == "MatMulIntegerToFloat") unswap_scales(graph, *product);
  } else if (const auto other = kOtherQuantizedOperators.find(node.op); other != kOtherQuantizedOperators.end()) {
    product.emplace();
    of_operator = other->second;
  } else if (const auto qdq = kFloatOperators.find(node.op); qdq != kFloatOperators.end()) {
    product = read_qdq_form(graph, node);
    of_operator = qdq->second;
  }
  if (!product) return std::nullopt;

  product->kind = kind_of(node.op);
  product->output = node.op == "QAttention" ? "" : node.output;
  if (node.attribute("transA", 0) != 0) product->a.transpositions.push_back({product->a.input, {1, 0}});
  if (node.attribute("transB", 0) != 0) product->w.transpositions.push_back({product->w.input, {1, 0}});
  std::optional<Obstacle>& obstacle = product->obstacle;
  if (const auto of_width = width_obstacle(graph, *product)) obstacle = of_width;
  if (!obstacle && !node.owner.empty()) obstacle = {Cause::subgraph, "it is inside a subgraph of " + node.owner};
  if (!obstacle) obstacle = of_operator;
  return product;
}

}  // namespace

std::vector<Product> find_products(const Graph& graph) {
  std::vector<Product> products;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    auto product = read_product(graph, graph.nodes[id]);
    if (!product) continue;
    product->node = id;
    products.push_back(std::move(*product));
  }
  return products;
}

std::vector<std::string> tensors_of(const Product& product) {
  std::vector<std::string> names{product.bias_i32, product.bias_f32, product.out_scale, product.out_zero};
  std::ranges::move(tensors_of(product.a), std::back_inserter(names));
  std::ranges::move(tensors_of(product.w), std::back_inserter(names));
  return names;
}

}  // namespace qtune::importer
