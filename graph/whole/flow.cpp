#include "graph/whole/flow.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>
#include <utility>

#include "base/format.h"
#include "graph/whole/tensors.h"

namespace qtune::whole {
namespace {

/// Constants up to this size are known by their bytes. Exporters repeat a scale for each node that uses it.
constexpr std::size_t kLargestComparedBytes = 64 << 10;

/// An axis of one element lies anywhere, so it goes first, or stays where it is if all the others do.
Extents normalized(Extents order, const Extents& shape) {
  const auto others = std::ranges::stable_partition(order, [&](std::int64_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(others) ? plain_order(shape.size()) : order;
}

/// An axis that is made of several, as the channels are after a shuffle, lies where the innermost of them did.
Extents order_after_reshape(Ref input, const Extents& shape) {
  Extents order = plain_order(shape.size());
  const auto walks = split(walk_of(input->shape, strides_in(input->shape, input->order)), shape);
  if (!walks) return order;
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t axis) {
    return (*walks)[axis].empty() ? 0 : std::ranges::min((*walks)[axis], {}, &Loop::stride).stride;
  });
  return order;
}

/// A tensor lies as its largest input does, so that an image keeps the layout that a convolution gave it.
Extents order_of(const Primitive& primitive) {
  if (!primitive.order.empty()) return primitive.order;
  if (primitive.form == Form::reshape) return order_after_reshape(primitive.inputs[0], primitive.shape);
  if (primitive.form == Form::transpose) {
    Extents order = primitive.inputs[0]->order;
    for (std::int64_t& axis : order) axis = std::ranges::find(primitive.numbers, axis) - primitive.numbers.begin();
    return order;
  }
  Ref model = nullptr;
  const auto claim = [](Ref input) { return std::pair(input->elements(), !std::ranges::is_sorted(input->order)); };
  for (const Ref input : primitive.inputs) {
    if (primitive.form == Form::call || input->rank() != primitive.rank() || input->is_constant) continue;
    if (model == nullptr || claim(input) > claim(model)) model = input;
  }
  return model != nullptr ? model->order : plain_order(primitive.rank());
}

template <class Number>
SharedConstant share_numbers(Element element, const std::vector<Number>& values, Extents shape) {
  return share({element, std::move(shape), {reinterpret_cast<const char*>(values.data()), values.size() * 4}});
}

bool is_uniform(const Array& array) {
  const std::size_t width = bytes_of(array.element);
  return array.bytes.size() > width &&
         std::memcmp(array.bytes.data(), array.bytes.data() + width, array.bytes.size() - width) == 0;
}

}  // namespace

Ref Flow::add(Primitive primitive) {
  if (primitive.elements() == 0) throw NotCovered("it has an empty tensor");
  if (primitive.elements() > kMaxTensorElements) {
    throw NotCovered(text::format("it has a tensor of {}, past the limit of {} elements", text_of(primitive.shape),
                                  kMaxTensorElements));
  }
  const bool is_large = primitive.constant && primitive.constant->array.bytes.size() > kLargestComparedBytes;
  const bool is_unique = primitive.form == Form::input || primitive.form == Form::call || is_large;
  Ref* known = nullptr;
  if (!is_unique) {
    known = &by_signature_[{primitive.form, primitive.type, primitive.shape, primitive.inputs, primitive.numbers,
                            primitive.op, primitive.is_literal,
                            primitive.constant ? primitive.constant->array.bytes : primitive.complaint}];
    if (*known != nullptr) return *known;
  }
  primitive.flow = this;
  primitive.id = primitives_.size();
  primitive.order = normalized(order_of(primitive), primitive.shape);
  primitive.is_constant = primitive.form != Form::input && primitive.form != Form::call &&
                          std::ranges::all_of(primitive.inputs, &Primitive::is_constant);
  primitive.nodes = current_nodes;
  const Ref added = &primitives_.emplace_back(std::move(primitive));
  if (known != nullptr) *known = added;
  return added;
}

Ref Flow::constant(const SharedConstant& stored) {
  const Array& array = stored->array;
  const Type type = storage_type_of(array.element);
  if (is_uniform(array)) {
    return broadcast(constant(share({array.element, {}, array.bytes.substr(0, bytes_of(type))})), array.shape);
  }
  if (type == Type::s64) {
    for (const double value : values_of(array)) {
      if (std::abs(value) >= 0x1p31) throw NotCovered("it has an integer that does not fit in 32 bits");
    }
  }
  return add({.form = Form::constant, .type = type, .shape = array.shape, .constant = stored});
}

Ref Flow::constant(const std::vector<float>& values, Extents shape) {
  return constant(share_numbers(Element::f32, values, std::move(shape)));
}

Ref Flow::constant(const std::vector<std::int32_t>& values, Extents shape) {
  return constant(share_numbers(Element::s32, values, std::move(shape)));
}

Ref Flow::literal(double value) {
  const SharedConstant stored = share_numbers(Element::f32, std::vector{static_cast<float>(value)}, {});
  return add({.form = Form::constant, .constant = stored, .is_literal = true});
}

Ref Flow::iota(std::size_t rank, std::size_t axis, std::int64_t extent) {
  Extents shape(rank, 1);
  shape[axis] = extent;
  return add({.form = Form::iota, .type = Type::s32, .shape = shape, .numbers = {static_cast<std::int64_t>(axis)}});
}

Type storage_type_of(Element element) {
  if (element == Element::boolean) return Type::u8;
  if (element == Element::s64) return Type::s64;
  if (const auto type = type_of(element)) return *type;
  throw NotCovered(text::format("it has a tensor of {}", name_of(element)));
}

std::optional<double> number_of(Ref tensor) {
  while (tensor->is_view()) tensor = tensor->inputs[0];
  if (tensor->form != Form::constant || tensor->elements() != 1) return std::nullopt;
  return element_of(tensor->type, reinterpret_cast<const std::uint8_t*>(tensor->constant->array.bytes.data()), 0);
}

Extents plain_order(std::size_t rank) {
  Extents order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Extents strides_in(const Extents& shape, const Extents& order) {
  Extents strides(shape.size());
  std::int64_t stride = 1;
  for (const std::int64_t axis : std::views::reverse(order)) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Walk walk_of(const Extents& shape, const Extents& strides) {
  Walk walk;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) walk.push_back({shape[axis], strides[axis]});
  return join({walk});
}

}  // namespace qtune::whole
