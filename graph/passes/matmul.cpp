// A matmul as dense or batch_matmul.
#include "graph/matmul.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/format.h"
#include "graph/passes/geometry.h"
#include "tasks/operators/product.h"

namespace qtune {
namespace {

/// As the product takes them: a Gemm may transpose its operands.
Axes operand_axes(const Extents& shape, bool is_transposed) {
  Axes axes = axes_of(shape);
  if (is_transposed && axes.size() > 1) std::swap(axes.end()[-2], axes.back());
  return axes;
}

/// Whether the operand has an open axis at that position among the output's `rank` batch axes.
bool is_open_batch_axis(const Tensor& operand, std::size_t axis, std::size_t rank) {
  const std::size_t lacking = rank - (std::max<std::size_t>(operand.shape->size(), 2) - 2);
  return axis >= lacking && operand.variance_of(axis - lacking) == Variance::open;
}

/// An open axis of one matrix has more at other sizes, so a kernel must not take its matrix for the only one.
void widen_open_axes(const Tensor& operand, Axes& batch) {
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    if (batch[axis].extent > 1 && is_open_batch_axis(operand, axis, batch.size())) batch[axis].stride = 1;
  }
}

/// The walk over an operand's elements, with its one matrix repeated along each axis that widen_open_axes() widens.
Walk repeated_along_open_axes(const Walk& walk, const Tensor& operand, const Extents& out) {
  if (operand.shape->size() <= 2) return walk;
  Extents batch(operand.shape->begin(), operand.shape->end() - 2);
  batch.insert(batch.begin(), out.size() - batch.size(), 1);
  Walk repeated = walk;
  for (std::ptrdiff_t axis = std::ssize(batch); axis-- > 0;) {
    if (out[axis] == batch[axis] || !is_open_batch_axis(operand, axis, out.size())) continue;
    std::int64_t elements = 1;
    for (const Loop& loop : repeated) elements *= loop.extent;
    const std::int64_t outer = elements_of({batch.begin(), batch.begin() + axis});
    const auto halves = split(repeated, {outer, elements / outer});
    if (halves) repeated = join({halves->front(), {{out[axis], 0}}, halves->back()});
  }
  return repeated;
}

/// Whether the tensor is a constant or an input of the model, at most quantized and rearranged.
bool is_weight(const Graph& graph, std::string name) {
  static const std::set<std::string> kOps{"Cast", "Clip", "DequantizeLinear", "QuantizeLinear", "Transpose"};
  for (int step = 0; step < kLongestTrace; ++step) {
    const Node* node = graph.producer(name);
    if (node == nullptr || graph[name].constant) return true;
    if (!kOps.contains(node->op) && !only_reshapes(*node)) break;
    name = node->input(0);
  }
  return false;
}

/// A dense kernel takes one matrix, of the extents in its key. Integers that the model is given as they are count as a
/// weight that was left open for convenience, unless they have just one of something.
bool changes_shape(const Graph& graph, const TracedOperand& operand) {
  const Tensor& read = graph[operand.input];
  for (std::size_t axis = 0; axis < read.shape->size(); ++axis) {
    if (read.variance_of(axis) == Variance::open && (graph[operand.data].producer || (*read.shape)[axis] == 1))
      return true;
  }
  return false;
}

bool has_contiguous_rows(const Walk& walk, const Extents& shape) {
  const auto strides = strides_of(walk, shape);
  return strides && strides->back() <= 1;
}

/// A matrix of one row or column lies both ways. It is then taken as it would lie if it were larger.
bool seems_transposed(const TracedOperand& operand) {
  const auto moves_last_axis = [](const Transposition& step) {
    return step.permutation.empty() || step.permutation.back() != std::ssize(step.permutation) - 1;
  };
  return std::ranges::count_if(operand.transpositions, moves_last_axis) % 2 == 1;
}

/// Swaps the rows and columns of the walk and returns true, if the columns are what is contiguous.
bool orient(const TracedOperand& operand, const Extents& shape, Walk& walk) {
  const auto swapped = transpose(walk, shape, {0, 1, 3, 2});
  if (!swapped || !has_contiguous_rows(*swapped, {shape[0], shape[1], shape[3], shape[2]})) return false;
  if (has_contiguous_rows(walk, shape) && !seems_transposed(operand)) return false;
  walk = *swapped;
  return true;
}

}  // namespace

std::variant<ProductGeometry, Obstacle> matmul_geometry(const Graph& graph, const ProductNode& product) {
  const Node& node = graph.nodes[product.node];
  if (node.attribute("alpha", 1) != 1) return Obstacle{.reason = "its alpha is not 1"};
  if (node.attribute("beta", 1) != 1 && !product.bias_f32.empty()) return Obstacle{.reason = "its beta is not 1"};

  const Extents& first = *graph[product.a.input].shape;
  const Extents& second = *graph[product.w.input].shape;
  std::optional<MatmulAxes> matmul = multiply(operand_axes(first, node.attribute("transA", 0) != 0),
                                              operand_axes(second, node.attribute("transB", 0) != 0));
  if (!matmul) {
    return Obstacle{Cause::shapes,
                    text::format("its operands, {} and {}, do not multiply", text_of(first), text_of(second))};
  }
  const std::int64_t k = matmul->w.rows.extent;
  const std::int64_t n = matmul->w.columns.extent;
  ProductGeometry geometry{.output = {matmul->output, n},
                           .weight_shape = {elements_of(second) / k / n, k, n},
                           .weight_roles = {AxisRole::batch, AxisRole::reduction, AxisRole::channels}};
  const Tensor& weights = graph[product.w.input];
  const std::size_t columns = node.attribute("transB", 0) != 0 ? 0 : second.size() - 1;
  geometry.output.has_fixed_channels = second.size() == 1 || weights.variance_of(columns) == Variance::fixed;

  if (matmul->w.is_single() && is_weight(graph, product.w.data) && !changes_shape(graph, product.w)) {
    geometry.workload = usual_product(Dense{elements_of(first) / k, n, k});
    return geometry;
  }
  widen_open_axes(graph[product.a.input], matmul->a.batch);
  widen_open_axes(weights, matmul->w.batch);
  const std::optional<MergedBatch> batched = merge_batch(*matmul, /*kernel=*/std::nullopt);
  if (!batched) {
    return Obstacle{.reason = text::format("the batch axes of its operands, {} and {}, do not merge into two",
                                           text_of(first), text_of(second))};
  }
  geometry.workload = usual_product(batched->sizes);
  return geometry;
}

void orient_matmul(const Graph& graph, const ProductNode& product, Match& match) {
  if (match.workload.is<BatchMatmul>()) {
    const Tensor& first = graph[product.a.input];
    const Tensor& second = graph[product.w.input];
    const int matrix_axes = (first.shape->size() > 1 ? 1 : 0) + (second.shape->size() > 1 ? 1 : 0);
    const Extents batch(match.output_shape.begin(), match.output_shape.end() - matrix_axes);
    match.a.walk = repeated_along_open_axes(match.a.walk, first, batch);
    match.w.walk = repeated_along_open_axes(match.w.walk, second, batch);
  }
  const auto [m, n, k] = gemm_of(match.workload);
  const auto [a, w, out, channels] = dimensions_of(match.workload);
  if (orient(product.w, {w.batch, w.heads, k, n}, match.w.walk)) match.workload.w_layout = WeightLayout::nk;
  if (auto* const batched = std::get_if<BatchMatmul>(&match.workload.shape)) {
    batched->a_transposed = orient(product.a, {a.batch, a.heads, m, k}, match.a.walk);
  }
}

}  // namespace qtune
