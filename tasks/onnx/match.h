// A workload found in a graph: which tensors are its operands, and which nodes a kernel for it replaces.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "tasks/onnx/model.h"
#include "tasks/onnx/product.h"
#include "tasks/workload.h"

namespace qtune::importer {

/// The members that are strings name tensors, as in Operands. An empty scale is 1 and an empty zero point is 0.
/// Scales and the float bias may be f16 in the graph.
struct Match {
  Workload workload;

  /// The matmul, then what folded into it. The nodes that dequantize its operands are not among them: others may
  /// read those too, and they are dead once none does.
  std::vector<NodeId> nodes;

  std::string a;  // has the elements of the matmul's first input, maybe in another shape
  std::string a_scale;
  std::string a_zero;
  bool quantizes_a = false;  // `a` is float; a DynamicQuantizeLinear of it gives the three
  std::string w;
  std::string w_scale;
  std::string w_zero;
  std::string bias_i32;
  std::string bias_f32;
  float lo = -std::numeric_limits<float>::infinity();  // the clamp, in real units: before any quantization
  float hi = std::numeric_limits<float>::infinity();
  std::string out_scale;
  std::string out_zero;
  std::string output;
};

struct Rejection {
  NodeId node = 0;
  Obstacle obstacle;
};

/// Each quantized node of the model is in one of the two lists.
struct Matches {
  std::vector<Match> found;
  std::vector<Rejection> rejected;
  std::optional<std::string> notice;
};

/// Throws std::invalid_argument for a workload that is past the limit of size.
Matches match_model(const Model& model, const InputShapes& shapes);

}  // namespace qtune::importer
