#include "tasks/operators/map/analysis.h"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

#include "base/format.h"
#include "tasks/formula/vocabulary.h"

namespace qtune {
namespace {

using formula::Op;
using Bounds = MapAnalysis::Bounds;

constexpr Bounds kUnbounded{std::numeric_limits<std::int32_t>::min(), std::numeric_limits<std::int32_t>::max()};

Bounds around(std::initializer_list<std::int64_t> numbers) { return {std::min(numbers), std::max(numbers)}; }

std::int64_t size_of(Bounds bounds) { return std::max(-bounds.least, bounds.greatest); }

/// Of the arithmetic without wrapping. `a` is the first argument, or select's second, and `b` is the last.
Bounds bounds_of_arithmetic(Op op, Bounds a, Bounds b) {
  switch (op) {
    case Op::add: return {a.least + b.least, a.greatest + b.greatest};
    case Op::sub: return {a.least - b.greatest, a.greatest - b.least};
    case Op::mul:
      return around({a.least * b.least, a.least * b.greatest, a.greatest * b.least, a.greatest * b.greatest});
    case Op::div:
      if (b.least <= 0 && b.greatest >= 0) return {-size_of(a), size_of(a)};
      return around({a.least / b.least, a.least / b.greatest, a.greatest / b.least, a.greatest / b.greatest});
    case Op::rem: {
      const std::int64_t most = std::max<std::int64_t>(size_of(b) - 1, 0);
      return {std::clamp<std::int64_t>(a.least, -most, 0), std::clamp<std::int64_t>(a.greatest, 0, most)};
    }
    case Op::min: return {std::min(a.least, b.least), std::min(a.greatest, b.greatest)};
    case Op::max: return {std::max(a.least, b.least), std::max(a.greatest, b.greatest)};
    case Op::neg: return {-a.greatest, -a.least};
    case Op::abs: return {0, size_of(a)};
    case Op::less:
    case Op::less_equal:
    case Op::equal: return {0, 1};
    case Op::select: return around({a.least, a.greatest, b.least, b.greatest});
    case Op::least:
    case Op::greatest: return a;
    default: return kUnbounded;
  }
}

}  // namespace

MapAnalysis::MapAnalysis(Map map) : map_(std::move(map)), tensor_lengths_(map_.formula.tensors.size()) {
  for (const std::int64_t extent : shape()) {
    if (extent < 1 || extent > kMaxTensorElements / points_) {
      throw std::invalid_argument(
          text::format("the shape has the extent {}; give extents from 1 up, whose product is at most {}", extent,
                       kMaxTensorElements));
    }
    points_ *= extent;
  }
  if (formula().stores.empty()) {
    throw std::invalid_argument("the formula stores nothing; give one such as y0.f32[i0]<-exp(x0.f32[i0])");
  }
  for (const formula::Value& value : formula().values) {
    last_stage_ = std::max(last_stage_, facts_.emplace_back(facts_of(value)).stage);
    if (value.op != Op::load) continue;
    std::int64_t& length = tensor_lengths_[value.position];
    length = std::max(length, reach_of(value.address, formula::tensor_name(value.position)).greatest + 1);
  }
  for (const formula::Store& store : formula().stores) {
    store_lengths_.push_back(checked_length_of(store, formula::store_name(static_cast<int>(store_lengths_.size()))));
  }
}

std::int64_t MapAnalysis::stride_of(const formula::Address& address, int loop) const {
  std::int64_t sum = 0;
  for (const auto& [id, stride] : address.terms) {
    if (formula().values[id].op == Op::index && depends_on(id, loop)) sum += stride;
  }
  return sum;
}

MapAnalysis::Facts MapAnalysis::facts_of(const formula::Value& value) const {
  Facts facts;
  if (value.op == Op::index) {
    if (value.position < 0 || value.position > last_loop()) {
      throw std::invalid_argument(text::format(
          "the formula has i{}, and the shape's last loop is i{}; extents of 1 at the shape's start do not count",
          value.position, last_loop()));
    }
    if (shape()[value.position] > 1) facts.loops = 1U << value.position;
  }
  for (const formula::ValueId input : formula::inputs_of(value)) {
    facts.loops |= facts_[input].loops;
    facts.stage = std::max(facts.stage, facts_[input].stage);
  }
  if (formula::is_reduction(value.op)) {
    facts.loops &= ~(1U << last_loop());
    ++facts.stage;
  }
  facts.bounds = value.type == Type::s32 ? bounds_of(value) : kUnbounded;
  const bool may_wrap = facts.bounds.least < kUnbounded.least || facts.bounds.greatest > kUnbounded.greatest;
  if (may_wrap) facts.bounds = kUnbounded;
  return facts;
}

MapAnalysis::Bounds MapAnalysis::bounds_of(const formula::Value& value) const {
  if (value.op == Op::literal) return around({static_cast<std::int64_t>(value.number)});
  if (value.op == Op::index) return {0, shape()[value.position] - 1};
  if (value.op == Op::load) {
    const Type type = formula().tensors[value.position];
    return is_8bit(type) ? Bounds{lowest_of(type), highest_of(type)} : kUnbounded;
  }
  return bounds_of_arithmetic(value.op, facts_[value.arguments[value.op == Op::select ? 1 : 0]].bounds,
                              facts_[value.arguments.back()].bounds);
}

/// The terms' sizes together must fit an s32, so that a kernel may add them in any order.
MapAnalysis::Bounds MapAnalysis::reach_of(const formula::Address& address, std::string_view tensor) const {
  Bounds reach{address.offset, address.offset};
  std::int64_t sizes = size_of(reach);
  for (const auto& [id, stride] : address.terms) {
    const Bounds term = around({facts_[id].bounds.least * stride, facts_[id].bounds.greatest * stride});
    reach = {reach.least + term.least, reach.greatest + term.greatest};
    sizes += size_of(term);
    if (sizes >= kMaxTensorElements) break;
  }
  if (sizes < kMaxTensorElements && reach.least >= 0) return reach;
  throw std::invalid_argument(
      text::format("an address of {} may be {}; bound its values with literals, as in min(max(v0;0);99)", tensor,
                   sizes < kMaxTensorElements ? "negative" : "past 31 bits"));
}

/// From the least stride up, each loop must step over all that the loops before it cover.
std::int64_t MapAnalysis::checked_length_of(const formula::Store& store, std::string_view name) const {
  std::vector<std::pair<std::int64_t, std::int64_t>> strides_and_extents;
  for (int loop = 0; loop <= last_loop(); ++loop) {
    const std::int64_t stride = stride_of(store.address, loop);
    if (stride != 0) strides_and_extents.emplace_back(std::abs(stride), shape()[loop]);
    if (stride == 0 && depends_on(store.value, loop)) {
      throw std::invalid_argument(
          text::format("the value of {} depends on i{}, and its address does not; add that index", name, loop));
    }
  }
  std::ranges::sort(strides_and_extents);
  std::int64_t length = 1;
  bool is_dense = true;
  for (const auto& [stride, extent] : strides_and_extents) {
    is_dense = is_dense && stride == length;
    length *= extent;
  }
  const Bounds reach = reach_of(store.address, name);
  if (is_dense && reach.least == 0 && reach.greatest == length - 1) return length;
  throw std::invalid_argument(text::format(
      "the address of {} leaves gaps or reaches an element twice; give the strides of a dense tensor", name));
}

}  // namespace qtune
