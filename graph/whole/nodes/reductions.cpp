// Reductions, and the softmaxes and normalizations that are made of them.
#include <algorithm>
#include <cmath>

#include "graph/whole/nodes/site.h"

namespace qtune::whole {
namespace {

Extents axes_from(std::size_t first, Ref tensor) {
  const Extents all = plain_order(tensor->rank());
  return {all.begin() + static_cast<std::ptrdiff_t>(std::min(first, all.size())), all.end()};
}

Ref sum(Ref x, const Extents& axes) { return reduce(Op::sum, x, axes); }
Ref greatest(Ref x, const Extents& axes) { return reduce(Op::greatest, x, axes); }
Ref least(Ref x, const Extents& axes) { return reduce(Op::least, x, axes); }
Ref sum_of_squares(Ref x, const Extents& axes) { return sum(mul(x, x), axes); }
Ref l1_norm(Ref x, const Extents& axes) { return sum(apply(Op::abs, {x}), axes); }
Ref l2_norm(Ref x, const Extents& axes) { return apply(Op::sqrt, {sum_of_squares(x, axes)}); }
Ref log_sum(Ref x, const Extents& axes) { return apply(Op::log, {sum(x, axes)}); }
Ref below_peak(Ref x, const Extents& axes) { return sub(x, greatest(x, axes)); }

Ref log_sum_exp(Ref x, const Extents& axes) {
  const Ref peak = greatest(x, axes);
  const Ref shift = select(less(apply(Op::abs, {peak}), like(x, HUGE_VAL)), peak, like(x, 0));
  return add(log_sum(apply(Op::exp, {sub(x, shift)}), axes), shift);
}

Ref log_softmax(Ref x, const Extents& axes) {
  return sub(below_peak(x, axes), log_sum(apply(Op::exp, {below_peak(x, axes)}), axes));
}

Ref mean_or_pool(Ref x, const Extents& axes) {
  const bool is_channels_last = x->rank() == 4 && x->order.back() == 1;
  const bool is_of_pixels = std::ranges::is_permutation(axes, Extents{2, 3});
  return x->type == Type::f32 && is_channels_last && is_of_pixels ? global_average(x) : mean(x, axes);
}

/// A sum of int64 is computed in 32 bits. The same sum of reals shows where that is not enough.
Ref checked_sum(Ref total, Ref estimate, const NodeSite& site) {
  if (site.output_type() != Type::s64) return total;
  return guard(total, less(site.flow.literal(0x1p31 - 0x1p16), apply(Op::abs, {estimate})),
               "a sum of integers does not fit in 32 bits");
}

using Reducer = Ref (*)(Ref, const Extents&);

Lowering reduction(Reducer reducer) {
  return [reducer](const NodeSite& site) -> Results {
    const Ref x = site.input(0);
    Extents axes = site.integers(1, "axes");
    if (axes.empty() && !site.flag("noop_with_empty_axes")) axes = plain_order(x->rank());
    for (std::int64_t& axis : axes) axis = static_cast<std::int64_t>(site.axis(axis, x->rank()));
    if (x->is_real() || reducer == greatest || reducer == least) return {reducer(x, axes)};
    return {checked_sum(reducer(x, axes), (reducer == mean_or_pool ? sum : reducer)(cast(x, Type::f32), axes), site)};
  };
}

/// Until opset 13, all axes from `axis` on are one.
Lowering over_softmax_axes(Reducer function) {
  return [function](const NodeSite& site) -> Results {
    const Ref x = site.input(0);
    const bool is_old = site.node.attribute("opset", static_cast<double>(site.opset())) < 13;
    const std::size_t axis = site.axis_attribute(is_old && site.node.domain.empty() ? 1 : -1, x->rank());
    return {function(x, is_old ? axes_from(axis, x) : Extents{static_cast<std::int64_t>(axis)})};
  };
}

Lowering position_of(Reducer extreme) {
  return [extreme](const NodeSite& site) -> Results {
    const Ref x = site.input(0);
    const std::size_t axis = site.axis_attribute(0, x->rank());
    const Extents axes{static_cast<std::int64_t>(axis)};
    const bool takes_last = site.flag("select_last_index");
    const Ref loser = site.flow.integer(takes_last ? 0 : x->shape[axis] - 1);
    const Ref candidates = select(equal(x, extreme(x, axes)), site.flow.iota(x->rank(), axis, x->shape[axis]), loser);
    return {takes_last ? greatest(candidates, axes) : least(candidates, axes)};
  };
}

/// Each result is a sum of its own, over the whole axis. That suits the masks from which models count positions.
Results cumulative_sum(const NodeSite& site) {
  const Ref x = site.input(0);
  const std::size_t axis = site.axis(site.integers(1, "axis").at(0), x->rank());
  const std::size_t rank = x->rank() + 1;
  Extents terms_shape = x->shape;
  terms_shape.insert(terms_shape.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  Ref result_at = site.flow.iota(rank, axis, x->shape[axis]);
  Ref term_at = site.flow.iota(rank, axis + 1, x->shape[axis]);
  if (site.flag("reverse")) std::swap(result_at, term_at);
  const Ref counts = apply(site.flag("exclusive") ? Op::less : Op::less_equal, {term_at, result_at});
  const auto total = [&](Ref terms) {
    return sum(select(counts, reshape(terms, terms_shape), like(terms, 0)), {static_cast<std::int64_t>(axis) + 1});
  };
  return {checked_sum(total(x), total(cast(x, Type::f32)), site)};
}

Results layer_norm_node(const NodeSite& site) {
  const Ref x = site.input(0);
  const Extents axes = axes_from(site.axis_attribute(-1, x->rank()), x);
  return {layer_norm(x, axes, site.real_attribute("epsilon", 1e-5), site.input(1), site.optional(2))};
}

Results rms_norm_node(const NodeSite& site) {
  const Ref x = site.input(0);
  const Extents axes = axes_from(site.axis_attribute(-1, x->rank()), x);
  return {rms_norm(x, axes, site.real_attribute("epsilon", 1e-5), site.input(1))};
}

Results batch_norm(const NodeSite& site) {
  if (site.flag("training_mode")) throw NotCovered("it is in training mode");
  const Ref x = site.input(0);
  const auto vector = [&](std::size_t position) { return along(site.input(position), 1, x->rank()); };
  const Ref factor = div(vector(1), apply(Op::sqrt, {add(vector(4), site.real_attribute("epsilon", 1e-5))}));
  return {add(mul(x, factor), sub(vector(2), mul(vector(3), factor)))};
}

/// InstanceNormalization has a group for each channel. Until opset 21, the parameters are those of the groups.
Results group_norm(const NodeSite& site) {
  const Ref x = site.input(0);
  const auto groups = static_cast<std::int64_t>(site.node.attribute("num_groups", static_cast<double>(x->shape.at(1))));
  if (groups < 1 || x->shape[1] % groups != 0) throw NotCovered("its groups do not fit its input");
  Extents grouped = x->shape;
  grouped[1] /= groups;
  grouped.insert(grouped.begin() + 1, groups);
  const auto parameter = [&](std::size_t position) {
    Extents shape(grouped.size(), 1);
    shape[1] = groups;
    shape[2] = site.input(position)->elements() / groups;
    return reshape(site.input(position), shape);
  };
  const Ref apart = reshape(x, grouped);
  return {layer_norm(apart, axes_from(2, apart), site.real_attribute("epsilon", 1e-5), parameter(1), parameter(2))};
}

Results lp_norm(const NodeSite& site) {
  const Ref x = site.input(0);
  const Extents axes{static_cast<std::int64_t>(site.axis_attribute(-1, x->rank()))};
  const Ref norm = site.node.attribute("p", 2) == 1 ? l1_norm(x, axes) : l2_norm(x, axes);
  return {select(equal(norm, like(x, 0)), like(x, 0), div(x, norm))};
}

/// Each element is divided by a power of the squares in its neighbouring channels.
Results local_response_norm(const NodeSite& site) {
  const Ref x = site.input(0);
  const auto size = static_cast<std::int64_t>(site.node.attribute("size", 0));
  const std::int64_t channels = x->shape.at(1);
  if (size < 1) throw NotCovered("its window is empty");
  const Ref channel = site.flow.iota(1, 0, channels);
  Ref total = mul(x, x);
  for (std::int64_t step = -std::min((size - 1) / 2, channels - 1); step <= std::min(size / 2, channels - 1); ++step) {
    if (step == 0) continue;
    const Ref position = add(channel, site.flow.integer(step));
    const Ref is_inside =
        step < 0 ? less(site.flow.integer(-1), position) : less(position, site.flow.integer(channels));
    const Ref neighbour = select(along(is_inside, 1, x->rank()), gather(x, position, 1), like(x, 0));
    total = apply(Op::fma, {neighbour, neighbour, total});
  }
  const Ref weight = site.flow.scalar(site.node.attribute("alpha", 1e-4) / static_cast<double>(size));
  const Ref logarithm = apply(Op::log, {add(mul(total, weight), site.real_attribute("bias", 1))});
  return {div(x, apply(Op::exp, {mul(logarithm, site.real_attribute("beta", 0.75))}))};
}

}  // namespace

Ref mean(Ref tensor, const Extents& axes) {
  const Ref total = sum(tensor, axes);
  const std::int64_t count = tensor->elements() / total->elements();
  return div(total, like(total, static_cast<double>(count)));
}

Ref softmax(Ref tensor, const Extents& axes) {
  const Ref weights = apply(Op::exp, {below_peak(tensor, axes)});
  return mul(weights, div(like(tensor, 1), sum(weights, axes)));
}

Ref rms_norm(Ref tensor, const Extents& axes, Ref epsilon, Ref factor) {
  const Ref deviation = apply(Op::sqrt, {add(mean(mul(tensor, tensor), axes), epsilon)});
  const Ref normal = mul(tensor, div(like(tensor, 1), deviation));
  return factor != nullptr ? mul(normal, factor) : normal;
}

Ref layer_norm(Ref tensor, const Extents& axes, Ref epsilon, Ref factor, Ref shift) {
  const Ref scaled = rms_norm(sub(tensor, mean(tensor, axes)), axes, epsilon, factor);
  return shift != nullptr ? add(scaled, shift) : scaled;
}

Lowerings reduction_lowerings() {
  return {
      {"ReduceSum", reduction(sum)},
      {"ReduceMean", reduction(mean_or_pool)},
      {"ReduceMax", reduction(greatest)},
      {"ReduceMin", reduction(least)},
      {"ReduceSumSquare", reduction(sum_of_squares)},
      {"ReduceL1", reduction(l1_norm)},
      {"ReduceL2", reduction(l2_norm)},
      {"ReduceLogSum", reduction(log_sum)},
      {"ReduceLogSumExp", reduction(log_sum_exp)},
      {"ArgMax", position_of(greatest)},
      {"ArgMin", position_of(least)},
      {"CumSum", cumulative_sum},
      {"Einsum", einsum},
      {"Softmax", over_softmax_axes(softmax)},
      {"LogSoftmax", over_softmax_axes(log_softmax)},
      {"LayerNormalization", layer_norm_node},
      {"RMSNormalization", rms_norm_node},
      {"SimplifiedLayerNormalization", rms_norm_node},
      {"BatchNormalization", batch_norm},
      {"InstanceNormalization", group_norm},
      {"GroupNormalization", group_norm},
      {"LpNormalization", lp_norm},
      {"LRN", local_response_norm},
  };
}

}  // namespace qtune::whole
