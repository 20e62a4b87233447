#include "quantize/bilinear.h"

#include "graph/passes/product.h"

namespace qtune::quantize {
namespace {

Session session_for(const std::string& op, const Node& node) {
  Node product{.op = op, .inputs = {"a", "w"}, .outputs = {"result"}};
  if (op == "Gemm") product.attributes = node.attributes_among({"transA", "transB"});
  if (is_float_convolution(product)) {
    product.attributes = node.attributes_among(
        {"auto_pad", "dilations", "group", "kernel_shape", "output_padding", "output_shape", "pads", "strides"});
  }
  constexpr std::int64_t kOpset = 21;
  Graph graph{.opsets = {{"", kOpset}}};
  for (const std::string& name : product.inputs) graph.add_input({name, Element::f32});
  graph.add(std::move(product));
  return {graph, {{"result"}}, /*threads=*/1};
}

}  // namespace

Bilinear::Bilinear(const std::string& op, const Node& node) : session_(session_for(op, node)) {}

}  // namespace qtune::quantize
