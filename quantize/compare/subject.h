// One of the two models of a comparison, with its products in the same terms whatever their form.
#pragma once

#include "quantize/samples.h"
#include "graph/passes/product.h"

namespace qtune::quantize {

struct Subject {
  /// Throws std::invalid_argument.
  Subject(const Model& source, const std::filesystem::path& data);

  const Model& model;
  Samples samples;
  Graph graph;
  Skeleton exact;  // in which ONNX Runtime's sums cannot saturate

  /// Float ones too. An operand that is not quantized has no `data`. Each vector of scales has its `axis`.
  std::vector<Product> products;
  std::vector<std::string> unexamined;  // nodes

  bool has_weights(const Product& product) const;
};

/// MatMul, Conv or ConvTranspose, which takes the operands once their transpositions are applied.
std::string float_op_of(const Product& product);

}  // namespace qtune::quantize
