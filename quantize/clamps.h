// ONNX Runtime 1.24 removes a Clip that a QuantizeLinear's range makes needless in one of two ways: if the range lies
// within the bounds, or failing that if it passes them by less than half a step. The second way leaves a graph that it
// then refuses to open. These functions leave no Clip for that way.
#pragma once

#include "quantize/calibrate.h"
#include "quantize/placement.h"

namespace qtune::quantize {

/// Makes one Clip of clamps in a row.
Graph merge_clamps(const Graph& graph);

/// The Clips that a grid after them makes needless, and that grid. With the grid's ends as their bounds, the integers
/// are the same.
std::map<NodeId, ValueGrid> needless_clips(const Graph& graph, const QuantizedInputs& placement, const Ranges& ranges);

}  // namespace qtune::quantize
