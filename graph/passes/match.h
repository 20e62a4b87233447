// A workload found in a graph: which tensors are its operands, and which nodes a kernel for it replaces.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "formats/onnx/model.h"
#include "graph/passes/product.h"
#include "graph/walk.h"
#include "tasks/workload.h"

namespace qtune::importer {

/// A tensor of the graph, and the order of its elements that is the one in tasks/dimensions.h. A kernel can read it in
/// place if strides_of() the walk gives strides for its Runs, the last being 1. If not, it needs a copy.
struct View {
  std::string tensor;
  Walk walk;

  bool operator==(const View&) const = default;
};

/// The members that are strings name tensors, as in Operands. An empty scale is 1 and an empty zero point is 0.
/// Scales and the float bias may be f16 in the graph.
struct Match {
  Workload workload;  // a convolution's layout is the graph's own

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

struct Rejection {
  NodeId node = 0;
  Obstacle obstacle;
};

/// Each quantized node of the model is in one of the two lists. Both are in the graph's order.
struct Matches {
  std::vector<Match> found;
  std::vector<Rejection> rejected;
  std::optional<std::string> notice;
};

/// Throws std::invalid_argument for a workload that is past the limit of size.
Matches match_model(const Model& model, const InputShapes& shapes);

}  // namespace qtune::importer
