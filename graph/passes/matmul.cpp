// A matmul as dense or batch_matmul, by numpy's rules.
#include <algorithm>
#include <set>
#include <utility>

#include "tasks/dimensions.h"
#include "graph/passes/geometry.h"
#include "base/format.h"

namespace qtune::importer {
namespace {

/// An operand's shape. A vector is one row of the first operand, or one column of the second.
struct Matrices {
  Extents batch;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
};

Matrices matrices_of(const Extents& shape, bool transposed) {
  Matrices matrices{{shape.begin(), shape.end() - 2}, shape.end()[-2], shape.back()};
  if (transposed) std::swap(matrices.rows, matrices.columns);
  return matrices;
}

/// Whether each of the operand's last `rank` batch axes is open. Those that it lacks are not.
std::vector<bool> open_batch_axes(const Tensor& operand, std::size_t rank) {
  std::vector<bool> is_open(rank);
  const std::size_t own = std::max<std::size_t>(operand.shape->size(), 2) - 2;
  for (std::size_t axis = 0; axis < own; ++axis)
    is_open[rank - own + axis] = operand.variance_of(axis) == Variance::open;
  return is_open;
}

/// An open axis of one matrix has more at other sizes, so a kernel must not take its matrix for the only one.
void widen_open_axes(const Tensor& operand, const Extents& out, Extents& batch) {
  const std::vector<bool> is_open = open_batch_axes(operand, out.size());
  for (std::size_t axis = 0; axis < out.size(); ++axis) {
    if (is_open[axis]) batch[axis] = out[axis];
  }
}

/// The walk over an operand's elements, with its one matrix repeated along each axis that widen_open_axes() widens.
Walk repeated_along_open_axes(const Walk& walk, const Tensor& operand, const Extents& out) {
  if (operand.shape->size() <= 2) return walk;
  Extents batch(operand.shape->begin(), operand.shape->end() - 2);
  batch.insert(batch.begin(), out.size() - batch.size(), 1);
  Extents wide = batch;
  widen_open_axes(operand, out, wide);
  Walk repeated = walk;
  for (std::ptrdiff_t axis = std::ssize(batch); axis-- > 0;) {
    if (wide[axis] == batch[axis]) continue;
    std::int64_t elements = 1;
    for (const Loop& loop : repeated) elements *= loop.extent;
    const std::int64_t outer = elements_of({batch.begin(), batch.begin() + axis});
    const auto halves = split(repeated, {outer, elements / outer});
    if (halves) repeated = join({halves->front(), {{wide[axis], 0}}, halves->back()});
  }
  return repeated;
}

/// Gives both the same rank, and returns the output's batch axes if they broadcast.
std::optional<Extents> broadcast(Extents& a, Extents& w) {
  Extents out(std::max(a.size(), w.size()));
  a.insert(a.begin(), out.size() - a.size(), 1);
  w.insert(w.begin(), out.size() - w.size(), 1);
  for (std::size_t i = 0; i < out.size(); ++i) {
    if (a[i] != w[i] && a[i] != 1 && w[i] != 1) return std::nullopt;
    out[i] = std::max(a[i], w[i]);
  }
  return out;
}

/// The axes before `cut` as one, and the rest as another.
std::pair<std::int64_t, std::int64_t> merge(const Extents& axes, std::ptrdiff_t cut) {
  return {elements_of({axes.begin(), axes.begin() + cut}), elements_of({axes.begin() + cut, axes.end()})};
}

/// None if an operand is broadcast along only part of a merged axis.
std::optional<Broadcast> broadcast_of(const Extents& operand, const Extents& out, std::ptrdiff_t cut) {
  const auto [batch, heads] = merge(operand, cut);
  const auto [out_batch, out_heads] = merge(out, cut);
  if ((batch != out_batch && batch != 1) || (heads != out_heads && heads != 1)) return std::nullopt;
  if (batch != out_batch) return heads != out_heads ? Broadcast::both : Broadcast::batch;
  return heads != out_heads ? Broadcast::heads : Broadcast::none;
}

/// Of several batch axes, as few as may be are the heads: windowed attention is [batch][windows][heads].
std::optional<BatchMatmul> batch_matmul_of(const Matrices& a, const Matrices& w, const Extents& out) {
  for (std::ptrdiff_t cut = std::ssize(out) - (out.size() > 1 ? 1 : 0); cut >= 0; --cut) {
    const auto a_broadcast = broadcast_of(a.batch, out, cut);
    const auto w_broadcast = broadcast_of(w.batch, out, cut);
    const auto [batch, heads] = merge(out, cut);
    if (a_broadcast && w_broadcast) {
      return BatchMatmul{batch, heads, a.rows, w.columns, a.columns, false, *a_broadcast, *w_broadcast};
    }
  }
  return std::nullopt;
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
bool changes_shape(const Graph& graph, const Operand& operand) {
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
bool seems_transposed(const Operand& operand) {
  const auto moves_last_axis = [](const Transposition& step) {
    return step.permutation.empty() || step.permutation.back() != std::ssize(step.permutation) - 1;
  };
  return std::ranges::count_if(operand.transpositions, moves_last_axis) % 2 == 1;
}

/// Swaps the rows and columns of the walk and returns true, if the columns are what is contiguous.
bool orient(const Operand& operand, const Extents& shape, Walk& walk) {
  const auto swapped = transpose(walk, shape, {0, 1, 3, 2});
  if (!swapped || !has_contiguous_rows(*swapped, {shape[0], shape[1], shape[3], shape[2]})) return false;
  if (has_contiguous_rows(walk, shape) && !seems_transposed(operand)) return false;
  walk = *swapped;
  return true;
}

}  // namespace

std::variant<Geometry, Obstacle> matmul_geometry(const Graph& graph, const Product& product) {
  const Node& node = graph.nodes[product.node];
  if (node.attribute("alpha", 1) != 1) return Obstacle{.reason = "its alpha is not 1"};
  if (node.attribute("beta", 1) != 1 && !product.bias_f32.empty()) return Obstacle{.reason = "its beta is not 1"};

  const Extents& first = *graph[product.a.input].shape;
  const Extents& second = *graph[product.w.input].shape;
  Obstacle mismatch{Cause::shapes,
                    text::format("its operands, {} and {}, do not multiply", text_of(first), text_of(second))};
  if (first.empty() || second.empty()) return mismatch;
  Matrices a = first.size() == 1 ? Matrices{.columns = first[0]} : matrices_of(first, node.attribute("transA", 0) != 0);
  Matrices w = second.size() == 1 ? Matrices{.rows = second[0]} : matrices_of(second, node.attribute("transB", 0) != 0);
  const auto batch = broadcast(a.batch, w.batch);
  if (!batch || a.columns != w.rows) return mismatch;

  Geometry geometry{.output = {*batch, w.columns},
                    .weight_shape = {elements_of(w.batch), w.rows, w.columns},
                    .weight_roles = {Role::batch, Role::reduction, Role::channels}};
  if (first.size() > 1) geometry.output.shape.push_back(a.rows);
  if (second.size() > 1) geometry.output.shape.push_back(w.columns);
  const Tensor& weights = graph[product.w.input];
  const std::size_t columns = node.attribute("transB", 0) != 0 ? 0 : second.size() - 1;
  geometry.output.has_fixed_channels = second.size() == 1 || weights.variance_of(columns) == Variance::fixed;

  if (elements_of(w.batch) == 1 && is_weight(graph, product.w.data) && !changes_shape(graph, product.w)) {
    geometry.workload = workload_of(Dense{elements_of({elements_of(a.batch), a.rows}), w.columns, w.rows});
    return geometry;
  }
  widen_open_axes(graph[product.a.input], *batch, a.batch);
  widen_open_axes(weights, *batch, w.batch);
  const auto batched = batch_matmul_of(a, w, *batch);
  if (!batched) {
    return Obstacle{.reason = text::format("the batch axes of its operands, {} and {}, do not merge into two",
                                           text_of(first), text_of(second))};
  }
  geometry.workload = workload_of(*batched);
  return geometry;
}

void orient_matmul(const Graph& graph, const Product& product, Match& match) {
  if (op_of(match.workload) == Op::batch_matmul) {
    const Tensor& first = graph[product.a.input];
    const Tensor& second = graph[product.w.input];
    const int matrix_axes = (first.shape->size() > 1 ? 1 : 0) + (second.shape->size() > 1 ? 1 : 0);
    const Extents batch(match.output_shape.begin(), match.output_shape.end() - matrix_axes);
    match.a.walk = repeated_along_open_axes(match.a.walk, first, batch);
    match.w.walk = repeated_along_open_axes(match.w.walk, second, batch);
  }
  const auto [m, n, k] = product_of(match.workload);
  const auto [a, w, out, channels] = dimensions_of(match.workload);
  if (orient(product.w, {w.batch, w.heads, k, n}, match.w.walk)) match.workload.w_layout = WeightLayout::nk;
  if (auto* const batched = std::get_if<BatchMatmul>(&match.workload.shape)) {
    batched->a_transposed = orient(product.a, {a.batch, a.heads, m, k}, match.a.walk);
  }
}

}  // namespace qtune::importer
