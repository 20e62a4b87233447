#pragma once

#include <vector>

#include "graph/editor.h"
#include "graph/passes/match.h"

namespace qtune {

/// The graph, with its meaning unchanged, in a form in which ONNX Runtime can be an oracle for the matches.
///
/// Without VNNI its u8 x s8 kernels saturate 16-bit sums, so such a node gets its weight and zero point as u8, 128
/// higher. A node that quantizes its own activation gets a DynamicQuantizeLinear beside it, and QAttention gets its
/// projection beside it. The matches then name those.
Graph with_exact_sums(const Graph& graph, std::vector<Match>& matches);

/// What with_exact_sums() does for one match, whose product is `node`.
void add_exactly(Editor& editor, Node node, Match& match);

/// Gives an integer operator its weights as u8, if it would multiply u8 by s8. Returns whether it did.
bool avoid_saturation(Editor& editor, Node& node, Element a, Element w);

/// Adds the DynamicQuantizeLinear that a match stands for, if it does, and names its outputs in the match.
void expose_quantization(Editor& editor, Match& match);

}  // namespace qtune
