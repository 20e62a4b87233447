// A formula's one canonical form, and the rules that it must keep.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "base/format.h"
#include "tasks/formula/vocabulary.h"

namespace qtune::formula {
namespace {

constexpr std::int64_t kMostStride = std::numeric_limits<std::int32_t>::max();

void require(bool condition, const char* complaint) {
  if (!condition) throw std::invalid_argument(complaint);
}

std::int64_t checked_stride(std::int64_t number) {
  require(number >= -kMostStride && number <= kMostStride,
          "an address in the formula has a number of more than 31 bits; use smaller tensors");
  return number;
}

double checked_literal(const Value& literal) {
  if (literal.type == Type::f32) return std::isnan(literal.number) ? NAN : static_cast<float>(literal.number);
  require(literal.number >= -0x1p31 && literal.number < 0x1p31 && literal.number == std::trunc(literal.number),
          "an s32 literal of the formula is no integer of 32 bits; write an f32 with a point");
  return static_cast<std::int32_t>(literal.number);
}

/// Copies values as they are first needed, and each distinct one once.
class Copier {
 public:
  explicit Copier(const Formula& from) : from_(from), copies_(from.values.size()) {
    to.tensors = from.tensors;
    to.scalars = from.scalars;
  }

  ValueId copy(ValueId id) {
    std::optional<ValueId>& known = copies_.at(id);
    if (known) return *known;
    require_room(++depth_);
    const Value value = copy_of(from_.values[id]);
    --depth_;
    const auto same = std::ranges::find_if(to.values, [&](const Value& other) { return is_same(other, value); });
    known = static_cast<ValueId>(same - to.values.begin());
    if (same == to.values.end()) to.values.push_back(value);
    require_room(std::ssize(to.values));
    return *known;
  }

  /// Literals join the offset, and the terms are in falling order of their strides' sizes.
  Address copy(const Address& address) {
    Address result{checked_stride(address.offset)};
    std::vector<Address::Term> terms;
    for (const auto& [id, stride] : address.terms) {
      const Value& value = from_.values.at(id);
      if (checked_stride(stride) == 0) continue;
      if (value.op == Op::literal && value.type == Type::s32) {
        result.offset = checked_stride(result.offset + stride * static_cast<std::int64_t>(checked_literal(value)));
      } else {
        terms.push_back({id, stride});
      }
    }
    std::ranges::stable_sort(terms, std::greater{}, [](const Address::Term& term) { return std::abs(term.stride); });
    for (const auto& [id, stride] : terms) result.terms.push_back({copy(id), stride});
    return result;
  }

  Formula to;

 private:
  static void require_room(std::int64_t values) {
    if (values <= kMostValues) return;
    throw std::invalid_argument(text::format("the formula has more than {} values; split it in two", kMostValues));
  }

  /// Literals compare by their bits, which tells -0 from 0 and finds a NaN.
  static bool is_same(const Value& one, const Value& other) {
    return one.op == other.op && one.type == other.type && one.position == other.position &&
           std::bit_cast<std::uint64_t>(one.number) == std::bit_cast<std::uint64_t>(other.number) &&
           one.arguments == other.arguments && one.address == other.address;
  }

  /// Members that the Op does not use are left at their defaults.
  Value copy_of(const Value& value) {
    Value result{value.op, value.type};
    if (value.op == Op::literal) result.number = checked_literal(value);
    if (value.op == Op::scalar || value.op == Op::index || reads_tensor(value.op)) result.position = value.position;
    if (value.op == Op::load) result.address = copy(value.address);
    for (const ValueId argument : value.arguments) result.arguments.push_back(copy(argument));
    require(checked_type_of(to, result) == value.type,
            "a value of the formula has another type than its arguments give");
    return result;
  }

  const Formula& from_;
  std::vector<std::optional<ValueId>> copies_;
  int depth_ = 0;
};

bool has(const Formula& formula, Op op, int position) {
  return std::ranges::any_of(formula.values,
                             [&](const Value& value) { return value.op == op && value.position == position; });
}

void check_operands(const Formula& formula) {
  const auto require_needed = [](bool is_needed, std::string_view name) {
    if (is_needed) return;
    throw std::invalid_argument(
        text::format("no result of the formula needs {}; number its operands from 0, without gaps", name));
  };
  for (int i = 0; i < formula.scalars; ++i) require_needed(has(formula, Op::scalar, i), scalar_name(i));
  for (int i = 0; i < std::ssize(formula.tensors); ++i) {
    const bool by_elements = has(formula, Op::element, i);
    const bool by_channels = has(formula, Op::channel, i);
    const Type type = formula.tensors[i];
    require_needed(by_elements || by_channels || has(formula, Op::load, i), tensor_name(i));
    require(!by_elements || !by_channels, "the formula reads one tensor by [element] and by [channel]; use two");
    require(!by_channels || type == Type::f32, "the formula has a vector of channels that is not f32; make it f32");
    require(!by_elements || type == Type::f32 || is_8bit(type),
            "the formula reads an [element] of another type than s8, u8 or f32; use one of those");
  }
}

void check_map(const Formula& formula) {
  for (const Value& value : formula.values) {
    require(value.op != Op::given && value.op != Op::element && value.op != Op::channel,
            "a formula with stores has no x, [element] or [channel]; give each tensor an address, as in x0.f32[i0]");
  }
  for (int i = 0; i < std::ssize(formula.stores); ++i) {
    const Store& store = formula.stores[i];
    const std::string_view name = store_name(i);
    const Type given = formula.values[store.value].type;
    if (!is_8bit(store.type) && given != value_type_of(store.type)) {
      throw std::invalid_argument(text::format("{} is {} and is given an {}; convert that with real or truncate", name,
                                               name_of(store.type), name_of(given)));
    }
    for (const Address::Term& term : store.address.terms) {
      if (formula.values[term.value].op == Op::index) continue;
      throw std::invalid_argument(text::format("the address of {} is computed; give it only loop indices", name));
    }
  }
  require(!formula.fault || formula.values[*formula.fault].type == Type::s32,
          "the formula's fault is f32; give it a comparison");
}

void check_formula_of_elements(const Formula& formula) {
  for (const Value& value : formula.values) {
    require(value.op != Op::index && value.op != Op::load && !is_reduction(value.op),
            "only a formula with stores has indices, addresses and reductions; add a store, as in y0.f32[i0]<-");
  }
  require(formula.values.back().type == Type::f32, "the formula's result is s32; convert it with real");
}

}  // namespace

Formula canonical(const Formula& formula) {
  require(!formula.values.empty(), "the formula is empty; see docs/reference/formulas.md");
  Copier copier(formula);
  Formula& result = copier.to;
  if (formula.stores.empty()) {
    require(!formula.fault, "only a formula with stores has a fault; add a store, as in y0.f32[i0]<-");
    copier.copy(static_cast<ValueId>(formula.values.size() - 1));
    check_formula_of_elements(result);
  } else {
    for (const Store& store : formula.stores) {
      const ValueId value = copier.copy(store.value);
      result.stores.push_back({value, store.type, copier.copy(store.address)});
    }
    if (formula.fault) result.fault = copier.copy(*formula.fault);
    check_map(result);
  }
  check_operands(result);
  return result;
}

}  // namespace qtune::formula
