#include "graph/whole/memory.h"

#include <algorithm>

namespace qtune::whole {
namespace {

Location filling(BufferId buffer, Ref tensor, const Extents& order) {
  return {buffer, 0, walk_of(tensor->shape, strides_in(tensor->shape, order))};
}

std::optional<Location> through(Ref view, Location location) {
  if (view->form == Form::reshape) return location;
  const Extents& before = view->inputs[0]->shape;
  if (view->form == Form::transpose) {
    const auto walk = transpose(location.walk, before, view->numbers);
    return walk ? std::optional(Location{location.buffer, location.offset, *walk}) : std::nullopt;
  }
  auto axes = split(location.walk, before);
  if (!axes) return std::nullopt;
  if (view->form == Form::slice) {
    Walk& axis = (*axes)[view->numbers[0]];
    if (axis.size() != 1) return std::nullopt;
    location.offset += view->numbers[1] * axis[0].stride;
    axis = {{view->shape[view->numbers[0]], view->numbers[2] * axis[0].stride}};
  } else {
    for (std::size_t axis = 0; axis < before.size(); ++axis) {
      if (before[axis] == 1) (*axes)[axis] = {{view->shape[axis], 0}};
    }
  }
  location.walk = join(*axes);
  return location;
}

}  // namespace

void Locations::set(Ref tensor, BufferId buffer, const Extents& order) {
  stored_[tensor->id] = filling(buffer, tensor, order);
}

std::optional<Location> Locations::follow(Ref tensor, bool foresees) const {
  if (is_stored(tensor)) return stored_[tensor->id];
  if (!tensor->is_view()) return foresees ? std::optional(filling(0, tensor, tensor->order)) : std::nullopt;
  const auto location = follow(tensor->inputs[0], foresees);
  return location ? through(tensor, *location) : std::nullopt;
}

std::optional<Location> Locations::find(Ref tensor) const { return follow(tensor, /*foresees=*/false); }
std::optional<Location> Locations::foresee(Ref tensor) const { return follow(tensor, /*foresees=*/true); }

Ref base_of(Ref tensor) {
  while (tensor->is_view()) tensor = tensor->inputs[0];
  return tensor;
}

bool is_cheap(Ref tensor) {
  if (tensor->is_view() || tensor->form == Form::iota) return true;
  const bool is_vector = std::ranges::count_if(tensor->shape, [](std::int64_t extent) { return extent > 1; }) <= 1;
  if (tensor->is_constant && is_vector) return false;
  return tensor->form == Form::convert || tensor->form == Form::dequantize ||
         (tensor->form == Form::pointwise && tensor->op == Op::real);
}

}  // namespace qtune::whole
