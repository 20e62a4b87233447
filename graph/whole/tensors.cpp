#include "graph/whole/tensors.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/format.h"

namespace qtune::whole {
namespace {

/// A kernel computes every part of a concatenation at each point, and selects one.
constexpr std::size_t kMostParts = 8;

Extents padded(Extents shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Extents common_shape(const std::vector<Ref>& tensors) {
  Extents shape(std::ranges::max(tensors, {}, &Primitive::rank)->rank(), 1);
  for (const Ref tensor : tensors) {
    const Extents own = padded(tensor->shape, shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) shape[axis] = own[axis];
      if (own[axis] != 1 && own[axis] != shape[axis]) throw NotCovered("the shapes of its inputs do not broadcast");
    }
  }
  return shape;
}

/// Other integers, dequantized with the one scale and zero point that the tensor was.
Ref dequantize_like(Ref tensor, Ref integers) {
  const auto single = [&](std::size_t i) {
    return i < tensor->inputs.size() ? reshape(tensor->inputs[i], {}) : nullptr;
  };
  return dequantize(integers, single(1), single(2));
}

/// Dequantizing moves behind a view, where it may meet the Quantize that undoes it.
Ref add_view(Form form, Ref tensor, const Extents& shape, const Extents& numbers = {}) {
  if (!is_dequantized_as_one(tensor)) return tensor->flow->add({form, tensor->type, shape, {tensor}, numbers});
  const Ref integers = tensor->inputs[0];
  const Ref moved = form == Form::reshape ? reshape(integers, shape) : add_view(form, integers, shape, numbers);
  return dequantize_like(tensor, moved);
}

/// Computes on the inputs as they were before any broadcast, and broadcasts the result: an expanded mask stays small.
Ref add_pointwise(Primitive primitive) {
  const Extents shape = common_shape(primitive.inputs);
  for (Ref& input : primitive.inputs) {
    if (input->form == Form::broadcast) input = input->inputs[0];
    input = reshape(input, padded(input->shape, shape.size()));
  }
  primitive.shape = common_shape(primitive.inputs);
  Flow& flow = *primitive.inputs[0]->flow;
  return broadcast(flow.add(std::move(primitive)), shape);
}

std::vector<Ref> with_parameters(Ref tensor, Ref scale, Ref zero) {
  std::vector<Ref> inputs{tensor, cast(scale, Type::f32)};
  if (zero != nullptr && number_of(zero) != 0.0) inputs.push_back(cast(zero, Type::f32));
  return inputs;
}

/// Whether quantizing with these inputs gives back the integers that the first of them was dequantized from.
bool undoes(const std::vector<Ref>& inputs, Type type) {
  const Ref tensor = inputs[0];
  if (!is_dequantized_as_one(tensor) || tensor->inputs[0]->type != type) return false;
  const auto is_same = [](Ref one, Ref other) { return number_of(one) && number_of(one) == number_of(other); };
  const double scale = number_of(inputs[1]).value_or(0);
  return scale > 1e-30 && scale < 1e30 &&
         std::ranges::equal(std::span(inputs).subspan(1), std::span(tensor->inputs).subspan(1), is_same);
}

Ref wrapped_to_8_bits(Ref integer, Type type) {
  const Ref period = like(integer, 256);
  const Ref lowest = like(integer, lowest_of(type));
  const Ref remainder = apply(Op::rem, {integer, period});
  return add(apply(Op::rem, {sub(add(remainder, period), lowest), period}), lowest);
}

}  // namespace

Ref reshape(Ref tensor, const Extents& shape) {
  if (elements_of(shape) != tensor->elements()) {
    throw NotCovered(text::format("it takes a tensor of {} for one of {}", text_of(tensor->shape), text_of(shape)));
  }
  if (tensor->form == Form::reshape) tensor = tensor->inputs[0];
  if (tensor->form == Form::broadcast && tensor->inputs[0]->elements() == 1) {
    return broadcast(reshape(tensor->inputs[0], {}), shape);
  }
  return tensor->shape == shape ? tensor : add_view(Form::reshape, tensor, shape);
}

Ref transpose(Ref tensor, const Extents& permutation) {
  if (!std::ranges::is_permutation(permutation, plain_order(tensor->rank())))
    throw NotCovered("its axes are not valid");
  Extents shape;
  Extents moved;  // the axes of more than one element
  for (const std::int64_t axis : permutation) {
    shape.push_back(tensor->shape[axis]);
    if (shape.back() != 1) moved.push_back(axis);
  }
  return std::ranges::is_sorted(moved) ? reshape(tensor, shape) : add_view(Form::transpose, tensor, shape, permutation);
}

Ref broadcast(Ref tensor, const Extents& shape) {
  if (tensor->form == Form::broadcast) tensor = tensor->inputs[0];
  const auto fits = [](std::int64_t own, std::int64_t wanted) { return own == wanted || own == 1; };
  if (tensor->rank() > shape.size() || !std::ranges::equal(padded(tensor->shape, shape.size()), shape, fits)) {
    throw NotCovered(text::format("a tensor of {} does not broadcast to {}", text_of(tensor->shape), text_of(shape)));
  }
  tensor = reshape(tensor, padded(tensor->shape, shape.size()));
  return tensor->shape == shape ? tensor : tensor->flow->add({Form::broadcast, tensor->type, shape, {tensor}});
}

Ref slice(Ref tensor, std::size_t axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  const auto is_inside = [&](std::int64_t position) { return position >= 0 && position < tensor->shape.at(axis); };
  if (count == 1) step = 1;
  if (count < 1 || !is_inside(start) || !is_inside(start + (count - 1) * step)) {
    throw NotCovered("it takes a part that is empty, or lies outside its input");
  }
  if (count == tensor->shape[axis] && step == 1) return tensor;
  Extents shape = tensor->shape;
  shape[axis] = count;
  return add_view(Form::slice, tensor, shape, {static_cast<std::int64_t>(axis), start, step});
}

Ref concat(const std::vector<Ref>& parts, std::size_t axis) {
  if (parts.empty()) throw NotCovered("it has an empty tensor");
  if (parts.size() == 1) return parts[0];
  if (parts.size() > kMostParts) {
    const auto middle = parts.begin() + std::ssize(parts) / 2;
    return concat({concat({parts.begin(), middle}, axis), concat({middle, parts.end()}, axis)}, axis);
  }
  Extents shape = parts[0]->shape;
  shape.at(axis) = 0;
  for (const Ref part : parts) {
    Extents others = part->shape;
    if (axis < others.size()) others[axis] = shape[axis];
    if (others != shape || part->is_real() != parts[0]->is_real()) throw NotCovered("its parts do not fit together");
    shape[axis] += part->shape[axis];
  }
  return parts[0]->flow->add({Form::concat, parts[0]->type, shape, parts, {static_cast<std::int64_t>(axis)}});
}

Ref view(Ref tensor, const Walk& walk, const Extents& shape) {
  Walk stored = walk;
  std::ranges::stable_sort(stored, std::greater(), &Loop::stride);
  Extents stored_shape;
  for (const Loop& loop : stored) stored_shape.push_back(loop.stride == 0 ? 1 : loop.extent);
  Extents permutation;
  Extents visited_shape;
  for (const Loop& loop : walk) {
    Loop& same = *std::ranges::find(stored, loop);
    permutation.push_back(&same - stored.data());
    visited_shape.push_back(loop.extent);
    same.extent = 0;  // two loops that repeat may be equal
  }
  return reshape(broadcast(transpose(reshape(tensor, stored_shape), permutation), visited_shape), shape);
}

Ref along(Ref vector, std::size_t axis, std::size_t rank) {
  if (vector->elements() == 1) return reshape(vector, {});
  Extents shape(rank, 1);
  shape.at(axis) = vector->elements();
  return reshape(vector, shape);
}

Ref take(Ref data, const std::vector<Ref>& positions) {
  if (positions.empty() || positions.size() != data->rank()) throw NotCovered("its indices do not fit its data");
  if (is_dequantized_as_one(data)) return dequantize_like(data, take(data->inputs[0], positions));
  Primitive primitive{Form::take, data->type, common_shape(positions), {data}};
  for (const Ref position : positions) {
    primitive.inputs.push_back(reshape(position, padded(position->shape, primitive.rank())));
  }
  return data->flow->add(std::move(primitive));
}

Ref apply(Op op, const std::vector<Ref>& arguments) {
  const bool is_real = arguments.back()->is_real();
  for (std::size_t i = op == Op::select ? 1 : 0; i < arguments.size(); ++i) {
    if (arguments[i]->is_real() != is_real) throw NotCovered("it mixes integers and reals");
  }
  if (op >= Op::fma && op <= Op::cos && !is_real) throw NotCovered("it takes integers, where only reals are covered");
  const bool gives_integer = op == Op::less || op == Op::less_equal || op == Op::equal || op == Op::truncate;
  const Type type = op == Op::real || (is_real && !gives_integer) ? Type::f32 : Type::s32;
  return add_pointwise({.form = Form::pointwise, .type = type, .inputs = arguments, .op = op});
}

Ref like(Ref other, double value) {
  return other->is_real() ? other->flow->literal(value) : other->flow->integer(static_cast<std::int64_t>(value));
}

Ref cast(Ref tensor, Type type) {
  if (tensor->type == type) return tensor;
  const auto number = number_of(tensor);
  if (number && type == Type::f32) return broadcast(tensor->flow->scalar(*number), tensor->shape);
  if (type == Type::f32 || type == Type::f16) {
    if (!tensor->is_real()) tensor = apply(Op::real, {tensor});
    return convert(type == Type::f16 ? apply(Op::to_half, {tensor}) : tensor, type);
  }
  if (tensor->is_real()) tensor = apply(Op::truncate, {tensor});
  return convert(is_8bit(type) ? wrapped_to_8_bits(tensor, type) : tensor, type);
}

Ref convert(Ref tensor, Type type) {
  if (tensor->form == Form::convert) tensor = tensor->inputs[0];
  return tensor->type == type ? tensor : add_pointwise({.form = Form::convert, .type = type, .inputs = {tensor}});
}

Ref guard(Ref tensor, Ref condition, const std::string& complaint) {
  return add_pointwise(
      {.form = Form::guard, .type = tensor->type, .inputs = {tensor, condition}, .complaint = complaint});
}

Ref quantize(Ref tensor, Ref scale, Ref zero, Type type) {
  if (!is_8bit(type)) throw NotCovered("it quantizes to other than 8 bits");
  const std::vector<Ref> inputs = with_parameters(cast(tensor, Type::f32), scale, zero);
  if (undoes(inputs, type)) return inputs[0]->inputs[0];
  return add_pointwise({.form = Form::quantize, .type = type, .inputs = inputs});
}

Ref dequantize(Ref tensor, Ref scale, Ref zero) {
  if (tensor->is_real()) throw NotCovered("it dequantizes reals");
  return add_pointwise({.form = Form::dequantize, .inputs = with_parameters(tensor, scale, zero)});
}

bool is_dequantized_as_one(Ref tensor) {
  return tensor->form == Form::dequantize && tensor->inputs[0]->shape == tensor->shape &&
         std::ranges::all_of(std::span(tensor->inputs).subspan(1), [](Ref input) { return input->elements() == 1; });
}

Ref reduce(Op op, Ref tensor, const Extents& axes) {
  Extents shape = tensor->shape;
  Extents reduced;  // in the order in which they lie
  for (const std::int64_t axis : tensor->order) {
    if (shape[axis] == 1 || std::ranges::count(axes, axis) == 0) continue;
    shape[axis] = 1;
    reduced.push_back(axis);
  }
  if (reduced.empty()) return tensor;
  if (reduced.size() == 1) {
    return tensor->flow->add({Form::reduce, tensor->is_real() ? Type::f32 : Type::s32, shape, {tensor}, reduced, op});
  }
  Extents permutation = plain_order(shape.size());
  std::erase_if(permutation, [&](std::int64_t axis) { return std::ranges::count(reduced, axis) != 0; });
  Extents rows;
  for (const std::int64_t axis : permutation) rows.push_back(shape[axis]);
  rows.push_back(tensor->elements() / elements_of(shape));
  permutation.insert(permutation.end(), reduced.begin(), reduced.end());
  return reshape(reduce(op, reshape(transpose(tensor, permutation), rows), {std::ssize(rows) - 1}), shape);
}

}  // namespace qtune::whole
