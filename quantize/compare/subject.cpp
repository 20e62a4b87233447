#include "quantize/compare/subject.h"

#include <algorithm>

#include "formats/onnx/inference.h"
#include "formats/onnx/sample.h"
#include "formats/onnx/shapes.h"
#include "graph/passes/exact_sums.h"

namespace qtune::quantize {
namespace {

/// Whether each operand of a float node is plain floats, or 8-bit integers without blocks.
bool has_plain_operands(const ProductNode& product) {
  const bool has_other_width = product.obstacle && product.obstacle->cause == Cause::width;
  return !has_other_width && !product.a.blocked && !product.w.blocked;
}

/// An integer operator leaves its axes unsaid, and MatMulInteger its scales to the nodes after it.
void complete(ProductNode& product, const Graph& graph, const std::vector<Match>& matches) {
  const Node& node = graph.nodes[product.node];
  const bool rows_are_outputs = product.kind == Kind::convolution || node.attribute("transB", 0) != 0;
  product.w.axis = rows_are_outputs ? 0 : product.kind == Kind::matmul ? -1 : 1;
  product.a.axis = -2;
  if (node.attribute("channels_last", 0) != 0 || node.op.starts_with("com.ms.internal.nhwc")) {
    const bool is_line = graph[product.w.input].shape.value_or(Extents()).size() == 3;
    product.a.transpositions.push_back({product.a.input, is_line ? Extents{0, 2, 1} : Extents{0, 3, 1, 2}});
  }
  for (TracedOperand* operand : {&product.a, &product.w}) {
    if (const Node* const quantizer = graph.producer(operand->data); operand->scale.empty() && quantizer != nullptr) {
      if (quantizer->op == "QuantizeLinear") operand->scale = quantizer->input(1);
      if (quantizer->op == "DynamicQuantizeLinear") operand->scale = quantizer->outputs.at(1);
    }
  }
  const auto match = std::ranges::find(matches, product.node, [](const Match& each) { return each.nodes.front(); });
  if (product.w.scale.empty() && match != matches.end() && graph[match->w_scale].constant)
    product.w.scale = match->w_scale;
}

}  // namespace

Subject::Subject(const Model& source, const std::filesystem::path& data)
    : model(source), samples(data, source), graph(source.graph), exact(source) {
  std::vector<Match> matches;
  if (!find_products(graph).empty()) matches = match_at(graph, shapes_of(samples.first_rows(8)[0])).found;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    std::optional<ProductNode> product = read_product(graph, id);
    if (!product) continue;
    const bool is_float = is_float_product(node) && !node.is_in_subgraph();
    if (is_float ? has_plain_operands(*product) : !product->obstacle) {
      if (!is_float) complete(*product, graph, matches);
      products.push_back(std::move(*product));
    } else if (product->is_quantized) {
      unexamined.push_back(node.label());
    }
  }
  exact.graph = infer_types(with_exact_sums(graph, matches));
}

bool Subject::has_weights(const ProductNode& product) const {
  const Tensor& second = graph[product.w.input];
  return second.constant &&
         (!second.shape || (product.kind == Kind::matmul ? second.shape->size() == 2 : second.shape->size() > 2));
}

std::string float_op_of(const ProductNode& product) {
  return product.kind == Kind::matmul ? "MatMul" : product.kind == Kind::convolution ? "Conv" : "ConvTranspose";
}

}  // namespace qtune::quantize
