// Writes a prepared model with some of its sites in int8.
#pragma once

#include "quantize/calibrate.h"
#include "tasks/onnx/editor.h"

namespace qtune::quantize {

/// Quantizes each weight once, however many graphs are written. The integers join the model's weights.
class WeightStore {
 public:
  WeightStore(Model& model, const WeightRule& rule) : model_(model), rule_(rule) {}

  struct Stored {
    std::string integers;
    Array scales;
  };

  /// Has plain() give these. One node reads each, so they have its axis.
  void prefer(std::map<std::string, QuantizedWeights> weights) { preferred_ = std::move(weights); }

  /// As they lie, with scales along `axis`.
  const Stored& plain(Editor& editor, const std::string& weights, std::int64_t axis);

  /// As [K][N] in safe pairs, for MatMulInteger.
  const Stored& matrix(Editor& editor, const std::string& weights, bool transpose);

  /// The node's weights, behind a DequantizeLinear.
  std::string dequantized(Editor& editor, const Node& node);

 private:
  const Stored& find(Editor& editor, const std::string& weights, std::int64_t form,
                     const std::function<QuantizedWeights()>& make);

  Model& model_;
  WeightRule rule_;
  std::map<std::string, QuantizedWeights> preferred_;
  std::map<std::pair<std::string, std::int64_t>, Stored> stored_;
};

/// With QuantizeLinear and DequantizeLinear where place() puts them.
Skeleton write_static(const Model& model, const Graph& graph, const Sites& sites, const Ranges& ranges,
                      WeightStore& weights);

/// With DynamicQuantizeLinear. With `by_row`, each row of a matmul's activation is first divided by its own largest
/// value, and its results multiplied by that: one token's outliers then cost no other token its precision.
Skeleton write_dynamic(const Model& model, const Graph& graph, const Sites& sites, bool by_row, WeightStore& weights);

}  // namespace qtune::quantize
