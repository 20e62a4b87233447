// What differs between the products. The file of each shape gives a Definition, and product.cpp makes
// operators of them.
#pragma once

#include <functional>
#include <initializer_list>
#include <vector>

#include "tasks/operators/product.h"

namespace qtune::products {

/// Hears of each field in the key's order, with the members that hold its numbers. One list of fields then serves for
/// declaring them, for reading them and for writing them.
class FieldVisitor {
 public:
  using Members = std::initializer_list<std::int64_t*>;

  explicit FieldVisitor(std::function<void(const Field&, Members)> visit) : visit_(std::move(visit)) {}

  void size(std::string_view name, std::int64_t& member, std::optional<std::int64_t> usual = std::nullopt,
            std::int64_t most = kMaxTensorElements) const {
    visit_({name, Field::Kind::size, usual, 1, {}, most}, {&member});
  }

  void numbers(std::string_view name, Members members, std::optional<std::int64_t> usual = std::nullopt) const {
    visit_({name, Field::Kind::shape, usual, members.size()}, members);
  }

  /// `words` are in the order of the values. A member's value at the time of declaring is the field's default.
  template <class Value>
  void word(std::string_view name, Field::Kind kind, Value& member, std::span<const std::string_view> words) const {
    auto position = static_cast<std::int64_t>(member);
    visit_({name, kind, position, 1, words}, {&position});
    member = static_cast<Value>(position);
  }

 private:
  std::function<void(const Field&, Members)> visit_;
};

/// Adds each field to an operator's list.
inline FieldVisitor field_declarer(std::vector<Field>& fields) {
  return FieldVisitor([&fields](const Field& field, FieldVisitor::Members) { fields.push_back(field); });
}

/// Appends each member to a workload's values.
inline FieldVisitor field_writer(std::vector<std::int64_t>& values) {
  return FieldVisitor([&values](const Field& /*field*/, FieldVisitor::Members members) {
    for (const std::int64_t* member : members) values.push_back(*member);
  });
}

/// Sets the members from a workload's values, in order.
inline FieldVisitor field_reader(const std::vector<std::int64_t>& values) {
  return FieldVisitor([next = values.begin()](const Field& /*field*/, FieldVisitor::Members members) mutable {
    for (std::int64_t* member : members) *member = *next++;
  });
}

/// Gives a run-time size as a formula: its name, or the number that the workload has.
using SizeOf = Expr (*)(std::string_view name, std::int64_t number);

/// One operand's elements, less their zero point.
struct Centered {
  Type type;
  const Bytes& elements;
  std::span<const std::uint8_t> zeros;  // none, one, or one for each channel

  std::int16_t operator()(std::int64_t index, std::int64_t channel = 0) const {
    const int zero = zeros.empty() ? 0 : integer_of(type, zeros[zeros.size() == 1 ? 0 : channel]);
    return static_cast<std::int16_t>(integer_of(type, elements.at(index)) - zero);
  }
};

/// Rows of equal length, copied out so that a dot product runs over neighbours.
class RowCopy {
 public:
  RowCopy(std::int64_t rows, std::int64_t length, const auto& element) : length_(length), values_(rows * length) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t i = 0; i < length; ++i) values_[row * length + i] = element(row, i);
    }
  }

  const std::int16_t* operator[](std::int64_t row) const { return &values_[row * length_]; }

 private:
  std::int64_t length_;
  std::vector<std::int16_t> values_;
};

inline std::uint32_t dot(const std::int16_t* a, const std::int16_t* w, std::int64_t length) {
  std::uint32_t sum = 0;
  for (std::int64_t i = 0; i < length; ++i) sum += static_cast<std::uint32_t>(a[i] * w[i]);
  return sum;
}

/// sum((a - a_zero) * (w - w_zero[c])) modulo 2^32, for each element of the output as it lies.
using Sums = std::vector<std::uint32_t>;

/// The product is so many GEMMs of one shape.
struct Gemms {
  std::int64_t count;
  Dense shape;
};

template <class Shape>
struct Definition {
  void (*visit_fields)(Shape& shape, const FieldVisitor& field);
  void (*validate)(const Shape& shape, const Product& product);
  Gemms (*gemms)(const Shape& shape);
  DimensionsOf<Expr> (*dimensions)(const Shape& shape, const Product& product, SizeOf size);
  Sums (*sums)(const Shape& shape, const Product& product, const Centered& a, const Centered& w);
  void (*make_awkward)(Shape& shape, Random& random, bool hardest);
  void (*resize)(Shape& shape, Random& random, Resizing resizing);
};

Definition<Dense> definition_of(const Dense& shape);
Definition<BatchMatmul> definition_of(const BatchMatmul& shape);
Definition<Convolution> definition_of(const Convolution& shape);

/// Both throw std::invalid_argument.
void require(bool condition, const char* complaint);
void require_size(std::string_view tensor, std::initializer_list<std::int64_t> extents);

/// Calls `function` with the Definition of the product's shape, and that shape.
decltype(auto) with_definition(auto& product, const auto& function) {
  return std::visit([&](auto& shape) { return function(definition_of(shape), shape); }, product.shape);
}

/// Of an f32 product, for each element of the output as it lies. float_sums.cpp defines their order.
std::vector<float> float_sums(const Product& product, const Operands& operands);

// What is the same for all shapes, in values.cpp and reference.cpp.
Operands draw(const Product& product, Random& random, Pattern pattern);
Bytes reference(const Product& product, const Operands& operands);

}  // namespace qtune::products
