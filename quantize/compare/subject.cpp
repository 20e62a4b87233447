#include "quantize/compare/subject.h"

#include <algorithm>

#include "quantize/sites.h"
#include "graph/editor.h"
#include "graph/passes/exact_sums.h"
#include "formats/onnx/inference.h"
#include "formats/onnx/sample.h"

namespace qtune::quantize {
namespace {

/// A float node's operands, as far as they are dequantized from 8 bits.
std::optional<Product> read_float_node(const Graph& graph, NodeId id) {
  const Node& node = graph.nodes[id];
  Product product{.node = id, .output = node.output};
  product.kind = node.op == "Conv"            ? Kind::convolution
                 : node.op == "ConvTranspose" ? Kind::transposed_convolution
                                              : Kind::matmul;
  for (const auto& [operand, position, flag] : {std::tuple(&product.a, 0, "transA"), {&product.w, 1, "transB"}}) {
    *operand = trace_operand(graph, node.input(position)).value_or(Operand{node.input(position)});
    const Element element = element_of(graph, *operand);
    if (operand->blocked || (element != Element::unknown && element != Element::s8 && element != Element::u8))
      return std::nullopt;
    if (node.attribute(flag, 0) != 0) operand->transpositions.push_back({operand->input, {1, 0}});
  }
  return product;
}

/// An integer operator leaves its axes unsaid, and MatMulInteger its scales to the nodes after it.
void complete(Product& product, const Graph& graph, const Editor& editor, const std::vector<Match>& matches) {
  const Node& node = graph.nodes[product.node];
  const bool rows_are_outputs = product.kind == Kind::convolution || node.attribute("transB", 0) != 0;
  product.w.axis = rows_are_outputs ? 0 : product.kind == Kind::matmul ? -1 : 1;
  product.a.axis = -2;
  if (node.attribute("channels_last", 0) != 0 || node.op.starts_with("com.ms.internal.nhwc")) {
    const bool is_line = graph[product.w.input].shape.value_or(Extents()).size() == 3;
    product.a.transpositions.push_back({product.a.input, is_line ? Extents{0, 2, 1} : Extents{0, 3, 1, 2}});
  }
  for (Operand* operand : {&product.a, &product.w}) {
    if (const Node* const quantizer = graph.producer(operand->data); operand->scale.empty() && quantizer != nullptr) {
      if (quantizer->op == "QuantizeLinear") operand->scale = quantizer->input(1);
      if (quantizer->op == "DynamicQuantizeLinear")
        operand->scale = editor.draft_of(*graph[operand->data].producer).outputs.at(1);
    }
  }
  const auto match = std::ranges::find(matches, product.node, [](const Match& each) { return each.nodes.front(); });
  if (product.w.scale.empty() && match != matches.end() && graph[match->w_scale].constant)
    product.w.scale = match->w_scale;
}

}  // namespace

Subject::Subject(const Model& source, const std::filesystem::path& data)
    : model(source), samples(data, source), graph(infer_graph(source, {})) {
  const std::vector<Product> quantized = find_products(graph);
  std::vector<Match> matches =
      quantized.empty() ? std::vector<Match>() : match_model(model, shapes_of(samples.first_rows(8)[0])).found;
  const Editor editor(model.skeleton);
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    const auto found = std::ranges::lower_bound(quantized, id, {}, &Product::node);
    const bool is_quantized = found != quantized.end() && found->node == id;
    std::optional<Product> product;
    if (is_product(node) && node.owner.empty()) {
      product = read_float_node(graph, id);
    } else if (is_quantized && !found->obstacle) {
      complete(product.emplace(*found), graph, editor, matches);
    }
    if (product) products.push_back(*product);
    if (!product && is_quantized) unexamined.push_back(node.name);
  }
  exact = with_exact_sums(model.skeleton, matches);
}

bool Subject::has_weights(const Product& product) const {
  const Tensor& second = graph[product.w.input];
  return second.constant &&
         (!second.shape || (product.kind == Kind::matmul ? second.shape->size() == 2 : second.shape->size() > 2));
}

std::string float_op_of(const Product& product) {
  return product.kind == Kind::matmul ? "MatMul" : product.kind == Kind::convolution ? "Conv" : "ConvTranspose";
}

}  // namespace qtune::quantize
