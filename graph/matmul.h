// A matmul's shapes by numpy's rules, and how its batch axes merge into a kernel's batch and heads. Matching uses this
// to find a workload, and the operators for ONNX Runtime to fit that workload to the shapes of each run.
#pragma once

#include <optional>
#include <vector>

#include "graph/walk.h"
#include "tasks/operators/product.h"

namespace qtune {

/// One loop for each axis of a tensor. Unlike in a Walk, none are merged.
using Axes = std::vector<Loop>;

/// Of a tensor that is stored in order.
Axes axes_of(const Extents& shape);

Extents extents_of(const Axes& axes);

/// The axes repeated to that shape, if they can be. A repeated axis has the stride 0.
std::optional<Axes> broadcast(Axes axes, const Extents& shape);

/// One operand. A vector is one row of the first operand, or one column of the second.
struct Matrices {
  Axes batch;  // broadcast to the output's
  Loop rows;
  Loop columns;

  /// Whether one matrix serves the whole batch.
  bool is_single() const;
};

struct MatmulAxes {
  Matrices a;
  Matrices w;
  Extents output;
};

/// None if the operands do not multiply.
std::optional<MatmulAxes> multiply(const Axes& first, const Axes& second);

struct MergedBatch {
  BatchMatmul sizes;
  Axes a;  // the batch axes along which the kernel takes several matrices of each operand
  Axes w;
};

/// Cuts the batch axes in two, with as few heads as may be: windowed attention is [batch][windows][heads]. With a
/// `kernel`, the cut is one that suits its broadcasts. Without, it is one at which each operand is repeated along all
/// of a part or none of it. None if there is no such cut.
std::optional<MergedBatch> merge_batch(const MatmulAxes& matmul, const std::optional<BatchMatmul>& kernel);

}  // namespace qtune
