// One of the two models of a comparison, with its products in the same terms whatever their form.
#pragma once

#include "graph/passes/product.h"
#include "quantize/samples.h"

namespace qtune::quantize {

struct Subject {
  /// Throws std::invalid_argument.
  Subject(const Model& source, const std::filesystem::path& data);

  const Model& model;
  Samples samples;
  const Graph& graph;  // the model's
  Model exact;         // the same, in a form in which ONNX Runtime's sums cannot saturate

  /// Float ones too. An operand that is not quantized has no `data`. Each vector of scales has its `axis`.
  std::vector<ProductNode> products;
  std::vector<std::string> unexamined;  // nodes

  bool has_weights(const ProductNode& product) const;
};

/// MatMul, Conv or ConvTranspose, which takes the operands once their transpositions are applied.
std::string float_op_of(const ProductNode& product);

}  // namespace qtune::quantize
