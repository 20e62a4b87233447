#include "graph/matmul.h"

#include <algorithm>
#include <span>
#include <utility>

namespace qtune {
namespace {

bool repeats(std::span<const Loop> axes) {
  return std::ranges::any_of(axes, [](const Loop& axis) { return axis.stride == 0 && axis.extent > 1; });
}

Matrices matrices_of(Axes axes, bool is_first) {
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

/// The parts along which an operand is repeated at all, where its axes before `cut` are the batch.
Broadcast repeated_parts(std::span<const Loop> axes, std::ptrdiff_t cut) {
  const bool in_heads = repeats(axes.subspan(cut));
  if (repeats(axes.first(cut))) return in_heads ? Broadcast::both : Broadcast::batch;
  return in_heads ? Broadcast::heads : Broadcast::none;
}

/// The axes outside the `shared` parts. None if the operand has several matrices where the kernel takes one for all.
std::optional<Axes> unshared_axes(const Axes& axes, std::ptrdiff_t cut, Broadcast shared) {
  Axes kept;
  for (std::ptrdiff_t i = 0; i < std::ssize(axes); ++i) {
    if (shared != Broadcast::both && shared != (i < cut ? Broadcast::batch : Broadcast::heads)) {
      kept.push_back(axes[i]);
    } else if (axes[i].stride != 0) {
      return std::nullopt;
    }
  }
  return kept;
}

}  // namespace

Axes axes_of(const Extents& shape) {
  Axes axes(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    axes[axis] = {shape[axis], stride};
    stride *= shape[axis];
  }
  return axes;
}

Extents extents_of(const Axes& axes) {
  Extents shape(axes.size());
  std::ranges::transform(axes, shape.begin(), &Loop::extent);
  return shape;
}

std::optional<Axes> broadcast(Axes axes, const Extents& shape) {
  if (axes.size() > shape.size()) return std::nullopt;
  axes.insert(axes.begin(), shape.size() - axes.size(), Loop{});
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (axes[i].extent == 1) axes[i] = {shape[i], 0};
    if (axes[i].extent != shape[i]) return std::nullopt;
  }
  return axes;
}

bool Matrices::is_single() const {
  return std::ranges::all_of(batch, [](const Loop& axis) { return axis.stride == 0; });
}

std::optional<MatmulAxes> multiply(const Axes& first, const Axes& second) {
  if (first.empty() || second.empty()) return std::nullopt;
  MatmulAxes matmul{matrices_of(first, /*is_first=*/true), matrices_of(second, /*is_first=*/false)};
  if (matmul.a.columns.extent != matmul.w.rows.extent) return std::nullopt;
  matmul.output = common_batch(matmul.a, matmul.w);
  for (Matrices* operand : {&matmul.a, &matmul.w}) {
    std::optional<Axes> repeated = broadcast(operand->batch, matmul.output);
    if (!repeated) return std::nullopt;
    operand->batch = std::move(*repeated);
  }
  if (first.size() > 1) matmul.output.push_back(matmul.a.rows.extent);
  if (second.size() > 1) matmul.output.push_back(matmul.w.columns.extent);
  return matmul;
}

std::optional<MergedBatch> merge_batch(const MatmulAxes& matmul, const std::optional<BatchMatmul>& kernel) {
  const Extents batch = extents_of(matmul.a.batch);
  BatchMatmul sizes = kernel.value_or(BatchMatmul{});
  sizes.m = matmul.a.rows.extent;
  sizes.n = matmul.w.columns.extent;
  sizes.k = matmul.w.rows.extent;
  for (std::ptrdiff_t cut = std::ssize(batch) - (batch.size() > 1 ? 1 : 0); cut >= 0; --cut) {
    sizes.batch = elements_of({batch.begin(), batch.begin() + cut});
    sizes.heads = elements_of({batch.begin() + cut, batch.end()});
    if (!kernel) {
      sizes.a_broadcast = repeated_parts(matmul.a.batch, cut);
      sizes.w_broadcast = repeated_parts(matmul.w.batch, cut);
    }
    const std::optional<Axes> a = unshared_axes(matmul.a.batch, cut, sizes.a_broadcast);
    const std::optional<Axes> w = unshared_axes(matmul.w.batch, cut, sizes.w_broadcast);
    if (a && w) return MergedBatch{sizes, *a, *w};
  }
  return std::nullopt;
}

}  // namespace qtune
