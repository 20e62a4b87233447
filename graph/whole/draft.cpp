#include "graph/whole/draft.h"

#include <algorithm>
#include <bit>

namespace qtune::whole {
namespace {

/// Appends the entry unless there is one that `is_same` accepts.
template <class Entry>
int position_in(std::vector<Entry>& entries, Entry entry, const auto& is_same) {
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (is_same(i)) return static_cast<int>(i);
  }
  entries.push_back(std::move(entry));
  return static_cast<int>(entries.size()) - 1;
}

}  // namespace

ValueId Draft::add(formula::Value value) {
  return position_in(formula.values, value, [&](std::size_t i) { return formula.values[i] == value; });
}

ValueId Draft::apply(Op op, std::vector<ValueId> arguments) {
  Type type = (*this)[arguments.back()].type;
  if (op == Op::less || op == Op::less_equal || op == Op::equal || op == Op::truncate) type = Type::s32;
  if (op == Op::real) type = Type::f32;
  return add({.op = op, .type = type, .arguments = std::move(arguments)});
}

ValueId Draft::scalar(float value) {
  const int position = position_in(scalars, value, [&](std::size_t i) {
    return std::bit_cast<std::uint32_t>(scalars[i]) == std::bit_cast<std::uint32_t>(value);
  });
  formula.scalars = static_cast<int>(scalars.size());
  return add({.op = Op::scalar, .position = position});
}

ValueId Draft::read(Op op, const Binding& tensor, Type type, Address address) {
  const int position = position_in(tensors, tensor, [&](std::size_t i) {
    return tensors[i].buffer == tensor.buffer && tensors[i].offset_bytes == tensor.offset_bytes &&
           tensors[i].strides == tensor.strides && formula.tensors[i] == type;
  });
  formula.tensors.resize(tensors.size(), type);
  const bool is_real = type == Type::f32 || type == Type::f16;
  return add({.op = op, .type = is_real ? Type::f32 : Type::s32, .position = position, .address = std::move(address)});
}

ValueId Draft::saturate(ValueId real, ValueId lo, ValueId hi) {
  const ValueId raised = apply(Op::select, {apply(Op::less, {lo, real}), real, lo});
  return apply(Op::select, {apply(Op::less, {raised, hi}), raised, hi});
}

std::optional<float> Draft::constant(ValueId id) const {
  const formula::Value& value = (*this)[id];
  if (value.op == Op::scalar) return scalars[value.position];
  return value.op == Op::literal ? std::optional(static_cast<float>(value.number)) : std::nullopt;
}

std::optional<ValueId> Draft::with_constant(ValueId id, Op op, float& number) const {
  const formula::Value& value = (*this)[id];
  if (value.op != op || !constant(value.arguments[1])) return std::nullopt;
  number = *constant(value.arguments[1]);
  return value.arguments[0];
}

ValueId DraftCopier::operator()(ValueId original) {
  if (const auto known = copies_.find(original); known != copies_.end()) return known->second;
  if (const auto stand_in = rule_ ? rule_(original, *this) : std::nullopt) return copies_[original] = *stand_in;
  formula::Value value = from_[original];
  if (value.op == Op::scalar) return copies_[original] = to_.scalar(from_.scalars[value.position]);
  if (value.op == Op::load || value.op == Op::element || value.op == Op::channel) {
    const Address address = (*this)(value.address);
    return copies_[original] =
               to_.read(value.op, from_.tensors[value.position], from_.formula.tensors[value.position], address);
  }
  for (ValueId& argument : value.arguments) argument = (*this)(argument);
  return copies_[original] = to_.add(std::move(value));
}

Address DraftCopier::operator()(Address address) {
  for (Address::Term& term : address.terms) term.value = (*this)(term.value);
  return address;
}

bool is_reduction(Op op) { return op == Op::sum || op == Op::least || op == Op::greatest; }

}  // namespace qtune::whole
