// Writes a prepared model with some of its sites in int8. Each product keeps the identity of its site.
#pragma once

#include "quantize/calibrate.h"
#include "quantize/weight_store.h"

namespace qtune::quantize {

/// With QuantizeLinear and DequantizeLinear where place() puts them.
Graph write_static(const Survey& survey, const Sites& sites, const Ranges& ranges, WeightStore& weights);

/// With DynamicQuantizeLinear. With `by_row`, each row of a matmul's activation is first divided by its own largest
/// value, and its results multiplied by that: one token's outliers then cost no other token its precision.
Graph write_dynamic(const Graph& graph, const Sites& sites, bool by_row, WeightStore& weights);

}  // namespace qtune::quantize
