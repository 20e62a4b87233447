// Operators that read at indices.
#include <algorithm>
#include <utility>

#include "base/format.h"
#include "graph/whole/nodes/site.h"

namespace qtune::whole {
namespace {

/// Constant indices that are evenly spaced, such as positions or the first token, are a slice.
std::optional<Ref> gather_as_slice(Ref data, const Array& index, std::size_t axis) {
  std::vector<double> values = values_of(index);
  const auto extent = static_cast<double>(data->shape[axis]);
  for (double& value : values) value += value < 0 ? extent : 0;
  if (values.empty() || std::ranges::min(values) < 0 || std::ranges::max(values) >= extent) return std::nullopt;
  const double step = values.size() > 1 ? values[1] - values[0] : 1;
  const auto is_uneven = [&](double one, double next) { return next - one != step; };
  if (step == 0 || std::ranges::adjacent_find(values, is_uneven) != values.end()) return std::nullopt;
  return slice(data, axis, static_cast<std::int64_t>(values[0]), std::ssize(values), static_cast<std::int64_t>(step));
}

Results gather_node(const NodeSite& site) {
  const Ref data = site.input(0);
  const std::size_t axis = site.axis_attribute(0, data->rank());
  if (const std::string& name = site.node.input(1); site.graph.has_array(name)) {
    if (const auto part = gather_as_slice(data, site.graph.array(name), axis)) return {*part};
  }
  return {gather(data, checked_index(site.input(1), data->shape[axis], site), axis)};
}

Results gather_elements(const NodeSite& site) {
  const Ref data = site.input(0);
  const Ref index = site.input(1);
  const std::size_t axis = site.axis_attribute(0, data->rank());
  std::vector<Ref> positions;
  positions.reserve(index->rank());
  for (std::size_t i = 0; i < index->rank(); ++i) {
    positions.push_back(i == axis ? checked_index(index, data->shape[axis], site)
                                  : site.flow.iota(index->rank(), i, index->shape[i]));
  }
  return {take(data, positions)};
}

/// The result is [the batch's axes][the other leading axes of the indices][the data's axes that they leave].
Results gather_nd(const NodeSite& site) {
  const Ref data = site.input(0);
  const Ref index = site.input(1);
  const Extents& shape = site.output_shape();
  const auto batch_axes = static_cast<std::size_t>(site.node.attribute("batch_dims", 0));
  if (index->rank() == 0) throw NotCovered("its indices do not fit its data");
  const std::size_t leading = index->rank() - 1;
  Extents each(index->shape.begin(), index->shape.end() - 1);
  each.resize(shape.size(), 1);
  std::vector<Ref> positions;
  positions.reserve(data->rank());
  for (std::size_t axis = 0; axis < batch_axes; ++axis) {
    positions.push_back(site.flow.iota(shape.size(), axis, shape.at(axis)));
  }
  for (std::int64_t i = 0; i < index->shape.back(); ++i) {
    const Ref component = reshape(slice(index, leading, i, 1), each);
    positions.push_back(checked_index(component, data->shape.at(positions.size()), site));
  }
  for (std::size_t axis = leading; axis < shape.size(); ++axis) {
    positions.push_back(site.flow.iota(shape.size(), axis, shape[axis]));
  }
  return {take(data, positions)};
}

/// For each of the data's rows, the row of updates that replaces it, or -1. A row is what one tuple of indices names.
std::vector<std::int32_t> updates_by_row(const Array& index, const Extents& indexed) {
  const std::vector<double> values = values_of(index);
  std::vector<std::int32_t> updates(elements_of(indexed), -1);
  std::int32_t update = 0;
  for (auto value = values.begin(); value != values.end(); ++update) {
    std::int64_t row = 0;
    for (const std::int64_t extent : indexed) {
      const double position = *value++;
      const auto limit = static_cast<double>(extent);
      if (position < -limit || position >= limit) throw NotCovered("an index of it is out of range");
      row = row * extent + (static_cast<std::int64_t>(position) + extent) % extent;
    }
    updates[row] = update;
  }
  return updates;
}

/// PyTorch writes an assignment to a slice so. With constant indices, each element knows where it comes from.
Results scatter_nd(const NodeSite& site) {
  const Ref data = site.input(0);
  if (!site.has(2)) return {data};
  if (!site.graph.has_array(site.node.input(1))) throw NotCovered("its indices depend on the data");
  if (const std::string reduction = site.node.word("reduction"); !reduction.empty() && reduction != "none") {
    throw NotCovered(text::format("its reduction is '{}'", reduction));
  }
  const Array& index = site.graph.array(site.node.input(1));
  const std::int64_t depth = index.shape.empty() ? 0 : index.shape.back();
  const bool are_integers = index.element == Element::s64 || index.element == Element::s32;
  if (!are_integers || depth < 1 || depth > std::ssize(data->shape))
    throw NotCovered("its indices do not fit its data");
  const std::vector<std::int32_t> sources = updates_by_row(index, {data->shape.begin(), data->shape.begin() + depth});
  const std::int64_t rows = std::ssize(sources);
  if (std::ranges::equal(sources, plain_order(rows))) return {site.input(2)};
  const std::int64_t length = data->elements() / rows;
  const Ref source = site.flow.constant(sources, {rows});
  const Ref updates = reshape(site.input(2), {elements_of(index.shape) / depth, length});
  const Ref is_kept = less(reshape(source, {rows, 1}), like(source, 0));
  return {select(is_kept, reshape(data, {rows, length}), gather(updates, source, 0))};
}

/// An index that is out of range gives a row of the first value.
Results one_hot(const NodeSite& site) {
  site.numbers(1);  // the depth shows in the output's shape
  Extents shape = site.output_shape();
  const std::size_t axis = site.axis_attribute(-1, shape.size());
  const std::int64_t depth = std::exchange(shape[axis], 1);
  const Ref index = reshape(cast(site.input(0), Type::s32), shape);
  const Ref position = select(less(index, like(index, 0)), add(index, site.flow.integer(depth)), index);
  const auto value = [&](std::int64_t which) { return slice(reshape(site.input(2), {2}), 0, which, 1); };
  return {select(equal(position, site.flow.iota(shape.size(), axis, depth)), value(1), value(0))};
}

}  // namespace

Ref checked_index(Ref index, std::int64_t extent, const NodeSite& site) {
  if (index->is_real()) throw NotCovered("its indices are no integers");
  // This check is stricter than that of an input's 32 bits.
  Ref base = index;
  while (base->form == Form::reshape) base = base->inputs[0];
  if (base->form == Form::guard && base->inputs[0]->form == Form::input) index = reshape(base->inputs[0], index->shape);

  const Ref count = site.flow.integer(extent);
  const Ref is_outside =
      apply(Op::max, {less(index, site.flow.integer(-extent)), apply(Op::less_equal, {count, index})});
  return guard(select(less(index, like(index, 0)), add(index, count), index), is_outside,
               text::format("an index of node '{}' is outside its table of {}", site.node.label(), extent));
}

Ref gather(Ref data, Ref index, std::size_t axis) {
  const std::size_t rank = data->rank() - 1 + index->rank();
  Extents placed(axis, 1);
  placed.insert(placed.end(), index->shape.begin(), index->shape.end());
  placed.resize(rank, 1);
  std::vector<Ref> positions;
  positions.reserve(data->rank());
  for (std::size_t i = 0; i < data->rank(); ++i) {
    const std::size_t result_axis = i < axis ? i : i + index->rank() - 1;
    positions.push_back(i == axis ? reshape(index, placed) : data->flow->iota(rank, result_axis, data->shape[i]));
  }
  return take(data, positions);
}

Lowerings gathering_lowerings() {
  return {{"Gather", gather_node},
          {"GatherElements", gather_elements},
          {"GatherND", gather_nd},
          {"ScatterND", scatter_nd},
          {"OneHot", one_hot}};
}

}  // namespace qtune::whole
