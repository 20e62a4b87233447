#include "deploy/onnxruntime/operators/geometry.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "base/message.h"

namespace qtune::ort {
namespace {

using namespace importer;

/// One loop for each axis of a tensor. Unlike in a Walk, none are merged.
using Axes = std::vector<Loop>;

Extents shape_of(const Axes& axes) {
  Extents shape(axes.size());
  std::ranges::transform(axes, shape.begin(), &Loop::extent);
  return shape;
}

Axes axes_of(const Extents& shape, const Extents& permutation = {}) {
  Axes stored(shape.size());
  for (std::int64_t axis = std::ssize(shape), stride = 1; axis-- > 0; stride *= shape[axis]) {
    stored[axis] = {shape[axis], stride};
  }
  if (permutation.empty()) return stored;
  Extents all(shape.size());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(permutation, all)) {
    refuse("an operand is {}, where one of {} axes was expected", text_of(shape), permutation.size());
  }
  Axes axes(shape.size());
  std::ranges::transform(permutation, axes.begin(), [&](std::int64_t axis) { return stored[axis]; });
  return axes;
}

/// The axes repeated to that shape by numpy's rules, if they can be.
std::optional<Axes> broadcast(Axes axes, const Extents& shape) {
  if (axes.size() > shape.size()) return std::nullopt;
  axes.insert(axes.begin(), shape.size() - axes.size(), Loop{});
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (axes[i].extent == 1) axes[i] = {shape[i], 0};
    if (axes[i].extent != shape[i]) return std::nullopt;
  }
  return axes;
}

struct Matrices {
  Axes batch;
  Loop rows;
  Loop columns;

  Walk walk(const Axes& leading, bool transposed) const {
    return join({leading, transposed ? Walk{columns, rows} : Walk{rows, columns}});
  }
};

/// A vector is one row of the first operand, or one column of the second.
Matrices matrices_of(Axes axes, bool is_first) {
  if (axes.empty()) refuse("an operand is a scalar, where a matrix was expected");
  if (axes.size() == 1) axes.insert(is_first ? axes.begin() : axes.end(), Loop{});
  return {{axes.begin(), axes.end() - 2}, axes.end()[-2], axes.back()};
}

Extents common_batch(const Matrices& a, const Matrices& w) {
  Extents batch(std::max(a.batch.size(), w.batch.size()), 1);
  for (const Axes* axes : {&a.batch, &w.batch}) {
    std::transform(axes->rbegin(), axes->rend(), batch.rbegin(), batch.rbegin(),
                   [](const Loop& axis, std::int64_t extent) { return axis.extent == 1 ? extent : axis.extent; });
  }
  return batch;
}

/// The batch axes along which the kernel takes several matrices, where those before `cut` are its batch and the rest
/// its heads. None if the operand has several where the kernel takes one for all.
std::optional<Axes> unshared_axes(const Axes& batch, std::ptrdiff_t cut, Broadcast shared) {
  Axes kept;
  for (std::ptrdiff_t i = 0; i < std::ssize(batch); ++i) {
    if (shared != Broadcast::both && shared != (i < cut ? Broadcast::batch : Broadcast::heads)) {
      kept.push_back(batch[i]);
    } else if (batch[i].stride != 0) {
      return std::nullopt;
    }
  }
  return kept;
}

bool fit_dense(const Matrices& a, const Matrices& w, Geometry& geometry) {
  auto& dense = std::get<Dense>(geometry.workload.shape);
  dense.m = elements_of(shape_of(a.batch)) * a.rows.extent;
  geometry.a = a.walk(a.batch, false);
  geometry.w = w.walk({}, geometry.workload.w_layout == WeightLayout::nk);
  return w.rows.extent == dense.k && w.columns.extent == dense.n && unshared_axes(w.batch, 0, Broadcast::both);
}

/// As in the importer, as few axes as may be are the heads.
bool fit_batch_matmul(const Matrices& a, const Matrices& w, Geometry& geometry) {
  auto& matmul = std::get<BatchMatmul>(geometry.workload.shape);
  const Extents batch = shape_of(a.batch);
  for (std::ptrdiff_t cut = std::ssize(batch) - (batch.size() > 1 ? 1 : 0); cut >= 0; --cut) {
    const auto a_axes = unshared_axes(a.batch, cut, matmul.a_broadcast);
    const auto w_axes = unshared_axes(w.batch, cut, matmul.w_broadcast);
    if (!a_axes || !w_axes) continue;
    matmul.batch = elements_of({batch.begin(), batch.begin() + cut});
    matmul.heads = elements_of({batch.begin() + cut, batch.end()});
    matmul.m = a.rows.extent;
    matmul.n = w.columns.extent;
    matmul.k = w.rows.extent;
    geometry.a = a.walk(*a_axes, matmul.a_transposed);
    geometry.w = w.walk(*w_axes, geometry.workload.w_layout == WeightLayout::nk);
    return true;
  }
  return false;
}

/// A residual stands for a sum, which may also broadcast the product: one row or image of it to each of the
/// residual's. Repeating the activation along its first `count` axes has that effect.
void repeat_for_residual(Axes& activation, const Extents& residual, std::size_t count) {
  for (std::size_t axis = 0; axis < std::min({count, activation.size(), residual.size()}); ++axis) {
    if (activation[axis].extent == 1) activation[axis] = {residual[axis], 0};
  }
}

bool fit_matmul(const Axes& first, const Axes& second, Geometry& geometry) {
  Matrices a = matrices_of(first, true);
  Matrices w = matrices_of(second, false);
  geometry.out_shape = common_batch(a, w);
  for (Matrices* operand : {&a, &w}) {
    auto repeated = broadcast(operand->batch, geometry.out_shape);
    if (!repeated) return false;
    operand->batch = std::move(*repeated);
  }
  if (first.size() > 1) geometry.out_shape.push_back(a.rows.extent);
  if (second.size() > 1) geometry.out_shape.push_back(w.columns.extent);
  if (a.columns.extent != w.rows.extent) return false;
  return op_of(geometry.workload) == Op::dense ? fit_dense(a, w, geometry) : fit_batch_matmul(a, w, geometry);
}

bool fit_convolution(const Axes& a, const Axes& w, Geometry& geometry) {
  auto& conv = std::get<Convolution>(geometry.workload.shape);
  const bool is_1d = w.size() == 3 && conv.y == Axis{};
  const auto size = [&](std::int64_t y, std::int64_t x) { return is_1d ? Extents{x} : Extents{y, x}; };
  if (a.empty()) return false;
  conv.batch = a.front().extent;
  const Layout layout = geometry.workload.layout;
  geometry.out_shape =
      shape_of_images(layout, conv.batch, conv.filters, size(conv.outputs(conv.y), conv.outputs(conv.x)));
  geometry.a = join({a});
  geometry.w = join({w});
  const auto [outer, inner] =
      conv.transposed ? std::pair(conv.channels, conv.filters) : std::pair(conv.filters, conv.channels);
  return shape_of(a) == shape_of_images(layout, conv.batch, conv.channels, size(conv.y.size, conv.x.size)) &&
         shape_of(w) == shape_of_images(Layout::nchw, outer, inner / conv.groups, size(conv.y.taps, conv.x.taps));
}

}  // namespace

Geometry geometry_of(const Workload& workload, const Permutations& permutations, const Inputs& inputs) {
  Axes a = axes_of(inputs[slot::a].shape, permutations.a);
  const Axes w = axes_of(inputs[slot::w].shape, permutations.w);
  if (workload.epilogue.residual && !a.empty() && a.size() >= w.size()) {
    repeat_for_residual(a, inputs[slot::residual].shape, workload.layout == Layout::rows ? a.size() - 1 : 1);
  }
  Geometry geometry{workload};
  if (!(workload.layout == Layout::rows ? fit_matmul(a, w, geometry) : fit_convolution(a, w, geometry))) {
    refuse("its operands, {} and {}, do not fit its key; rewrite the model for these shapes with tune infer",
           text_of(shape_of(a)), text_of(shape_of(w)));
  }
  if (!workload.epilogue.residual) return geometry;
  const auto residual = broadcast(axes_of(inputs[slot::residual].shape), geometry.out_shape);
  if (!residual) {
    refuse("its residual is {}, where {} was expected; rewrite the model for these shapes with tune infer",
           text_of(inputs[slot::residual].shape), text_of(geometry.out_shape));
  }
  geometry.residual = join({*residual});
  return geometry;
}

}  // namespace qtune::ort
