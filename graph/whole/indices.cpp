#include "graph/whole/indices.h"

#include <algorithm>

#include "tasks/operators/map.h"

namespace qtune::whole {

Address plus(Address sum, const Address& more, std::int64_t factor) {
  sum.offset += factor * more.offset;
  for (const auto& [value, stride] : more.terms) {
    auto place = std::ranges::lower_bound(sum.terms, value, {}, &Address::Term::value);
    if (place == sum.terms.end() || place->value != value) place = sum.terms.insert(place, {value, 0});
    place->stride += factor * stride;
    if (place->stride == 0) sum.terms.erase(place);
  }
  return sum;
}

Address address_of(const Indices& indices, const Extents& strides) {
  Address address;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) address = plus(address, indices[axis], strides[axis]);
  return address;
}

Address Indexer::term(ValueId value, Bounds bounds) {
  if (bounds.least == bounds.most) return {bounds.least};
  bounds_[value] = bounds;
  return {0, {{value, 1}}};
}

Address Indexer::loop(std::size_t position) {
  const ValueId index = draft_.add({.op = Op::index, .type = Type::s32, .position = static_cast<int>(position)});
  return term(index, {0, loops_[position] - 1});
}

Indexer::Bounds Indexer::bounds_of(const Address& position) const {
  Bounds sum{position.offset, position.offset};
  for (const auto& [value, stride] : position.terms) {
    const auto [least, most] = bounds_.at(value);
    sum.least += stride * (stride > 0 ? least : most);
    sum.most += stride * (stride > 0 ? most : least);
  }
  return sum;
}

ValueId Indexer::value_of(const Address& position) {
  std::optional<ValueId> sum;
  const auto add = [&](ValueId more) { sum = sum ? draft_.apply(Op::add, {*sum, more}) : more; };
  for (const auto& [value, stride] : position.terms) {
    add(stride == 1 ? value : draft_.apply(Op::mul, {value, draft_.integer(stride)}));
  }
  if (position.offset != 0 || !sum) add(draft_.integer(position.offset));
  return *sum;
}

Address Indexer::clamped(const Address& position, std::int64_t extent) {
  const auto [least, most] = bounds_of(position);
  if (least >= 0 && most < extent) return extent == 1 ? Address() : position;
  return clamped(value_of(position), extent);
}

Address Indexer::clamped(ValueId value, std::int64_t extent) {
  if (draft_[value].op == Op::literal) {
    return {std::clamp<std::int64_t>(static_cast<std::int64_t>(draft_[value].number), 0, extent - 1)};
  }
  const ValueId raised = draft_.apply(Op::max, {value, draft_.integer(0)});
  return term(draft_.apply(Op::min, {raised, draft_.integer(extent - 1)}), {0, extent - 1});
}

void Indexer::split_loop_for(const Address& rest, std::int64_t divisor) const {
  if (loops_.size() + 1 >= kMostMapLoops) return;  // a reduction may need the last
  for (const auto& [value, stride] : rest.terms) {
    if (draft_[value].op != Op::index || stride < 0 || divisor % stride != 0) continue;
    const std::size_t position = draft_[value].position;
    const std::int64_t inner = divisor / stride;
    const bool may_split = may_split_last_loop || position + 1 < loops_.size();
    if (may_split && loops_[position] > inner && loops_[position] % inner == 0) throw SplitLoop(position, inner);
  }
}

std::pair<Address, Address> Indexer::divide(const Address& position, std::int64_t divisor) {
  Address quotient;
  Address rest{position.offset};
  for (const auto& [value, stride] : position.terms) {
    if (stride % divisor == 0) {
      quotient.terms.push_back({value, stride / divisor});
    } else {
      rest.terms.push_back({value, stride});
    }
  }
  // Whole divisors move out of the rest, until its least value is from 0 to divisor - 1.
  const std::int64_t least = bounds_of(rest).least;
  quotient.offset = least / divisor - (least % divisor < 0 ? 1 : 0);
  rest.offset -= quotient.offset * divisor;
  const std::int64_t most = bounds_of(rest).most;
  if (most < divisor) return {quotient, rest};

  split_loop_for(rest, divisor);
  const std::vector arguments{value_of(rest), draft_.integer(divisor)};
  return {plus(quotient, term(draft_.apply(Op::div, arguments), {0, most / divisor})),
          term(draft_.apply(Op::rem, arguments), {0, divisor - 1})};
}

Indices Indexer::indices_of(Address position, const Extents& shape) {
  Indices indices(shape.size());
  std::int64_t outer = elements_of(shape);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    outer /= shape[axis];
    if (outer == 1) {
      indices[axis] = clamped(position, shape[axis]);  // it is inside, though its bounds may not show that
    } else {
      std::tie(position, indices[axis]) = divide(position, shape[axis]);
    }
  }
  return indices;
}

std::uint64_t Indexer::loops_of(const Indices& indices) const {
  std::vector<std::uint64_t> by_value;
  const auto of_address = [&](const Address& address) {
    std::uint64_t loops = 0;
    for (const Address::Term& each : address.terms) loops |= by_value[each.value];
    return loops;
  };
  for (const formula::Value& value : draft_.formula.values) {
    std::uint64_t loops = value.op == Op::index ? std::uint64_t{1} << value.position : of_address(value.address);
    for (const ValueId argument : value.arguments) loops |= by_value[argument];
    if (is_reduction(value.op)) loops &= ~(std::uint64_t{1} << (loops_.size() - 1));
    by_value.push_back(loops);
  }
  std::uint64_t loops = 0;
  for (const Address& position : indices) loops |= of_address(position);
  return loops;
}

}  // namespace qtune::whole
