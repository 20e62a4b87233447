// A workload found in a graph: which tensors are its operands, and which nodes a kernel for it replaces.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "graph/passes/product.h"
#include "graph/walk.h"
#include "tasks/operators/product.h"

namespace qtune {

/// A tensor of the graph, and the order of its elements that is the one in dimensions_of(). A kernel can read it in
/// place if strides_of() the walk gives a stride for each of its axes, the last being 1. If not, it needs a copy.
struct View {
  std::string tensor;
  Walk walk;
  std::string read;  // what the model's node reads: `tensor` itself, or the floats that it is dequantized and moved to

  bool operator==(const View&) const = default;
};

/// The members that are strings name tensors, as in Operands. An empty scale is 1 and an empty zero point is 0.
/// Scales and the float bias may be f16 in the graph.
struct Match {
  Product workload;  // a convolution's layout is the graph's own

  /// The product, then what folded into it. No node is in two matches, and others read only the last one's result, so
  /// a kernel can take its place in the graph's order. The nodes that dequantize the operands are not among them:
  /// others may read those too, and they are dead once none does.
  std::vector<NodeId> nodes;

  View a;
  std::string a_scale;
  std::string a_zero;
  bool quantizes_a = false;  // `a` is float; a DynamicQuantizeLinear of it gives the three
  View w;
  std::string w_scale;
  std::string w_zero;
  Walk w_channels;  // over either of those two, unless it has one element: gives that of each output channel
  std::string bias_i32;
  std::string bias_f32;
  View residual;
  std::string residual_scale;
  std::string residual_zero;
  float lo = -std::numeric_limits<float>::infinity();  // the clamp, in real units: before any quantization
  float hi = std::numeric_limits<float>::infinity();
  std::string out_scale;
  std::string out_zero;
  std::string output;  // empty for QAttention's projection, whose node has more to do
  Extents output_shape;
};

/// A match's `lo` or `hi` in the output's own units, as a kernel takes it.
inline float bound_in_units(float real, Type out, float out_scale, int out_zero) {
  if (!is_8bit(out)) return real;
  const float steps = std::nearbyint(real / out_scale) + static_cast<float>(out_zero);
  return std::clamp(steps, static_cast<float>(lowest_of(out)), static_cast<float>(highest_of(out)));
}

/// Each quantized node of the model is in one of the two lists. Both are in the graph's order.
struct Matches {
  std::vector<Match> found;
  std::vector<ProductNode> rejected;  // each has its obstacle
  std::optional<std::string> notice;
};

/// Matches at the shapes that the graph's tensors have, and marks the matches' operands as needed. `why_unknown` says
/// why a product may lack its shapes. Throws std::invalid_argument for a workload that is past the limit of size.
Matches match_products(Graph& graph, const std::string& why_unknown);

}  // namespace qtune
