// A formula: straight-line arithmetic on f32 and s32 values, from a closed vocabulary, and defined to the bit. It is
// the whole of a map, and the open part of a product's epilogue and of attention's scores. It stands in a key as text.
//
// A formula of a map runs at each point of the map's loops, and addresses its tensors itself:
//
//   v0<-x0.f32[768*i0+i1]|y0.s8[768*i0+i1]<-div(sub(v0;mul(sum(v0);c0));c1)
//
// A formula of elements is given one value, `x`, and gives one, its last. Its operator addresses its tensors:
//
//   mul(mul(x;sigmoid(x));x0.f32[channel])
//
// Tensors that are read are the operands x0, x1, ..., those that are written y0, y1, ..., and f32 scalars c0, c1, ....
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/type.h"

namespace qtune::formula {

inline constexpr int kMostValues = 512;
inline constexpr int kMostTensors = 16;  // that are read
inline constexpr int kMostStores = 16;
inline constexpr int kMostScalars = 64;

/// s32 arithmetic wraps. A truth value is the s32 0 or 1. Unless a comment says otherwise, the arguments and the result
/// are all f32 or all s32.
enum class Op {
  literal,  // `number`
  scalar,   // the f32 operand at `position`
  index,    // of the loop at `position`, as s32. Only in a map.
  load,     // the tensor at `position`, at `address`. Only in a map.
  given,    // `x`. Only in a formula of elements, as are the next two.
  element,  // of the tensor at `position`, which has the shape of the operator's result
  channel,  // of the f32 vector at `position`, which has a value for each channel

  add,
  sub,
  mul,
  div,  // of s32: towards zero, and 0 for a divisor of 0
  rem,  // s32 only: has the dividend's sign, and is 0 for a divisor of 0
  min,  // NaN if either is
  max,
  neg,
  abs,
  less,  // these three give a truth value, which is 0 if either argument is NaN
  less_equal,
  equal,
  select,  // (s32 condition; if it is not 0; else)

  // f32 only
  fma,
  sqrt,
  floor,
  round,    // to the nearest integer, ties to even
  to_half,  // to the nearest f16, as an f32
  exp,
  log,
  tanh,
  erf,
  sigmoid,
  gelu,  // the exact form
  sin,
  cos,

  real,      // s32 to the nearest f32
  truncate,  // f32 to s32, towards zero. It saturates, and NaN gives 0.

  // Over the last loop of a map. The result is the same at each point of that loop.
  sum,
  least,  // NaN if any is
  greatest,
};

/// A position in Formula::values.
using ValueId = int;

/// In elements: `offset`, plus each s32 value times its stride.
struct Address {
  struct Term {
    ValueId value;
    std::int64_t stride;
    bool operator==(const Term&) const = default;
  };
  std::int64_t offset = 0;
  std::vector<Term> terms;

  bool operator==(const Address&) const = default;
};

struct Value {
  Op op = Op::literal;
  Type type = Type::f32;           // or s32
  std::vector<ValueId> arguments;  // earlier values
  double number = 0;               // may be infinite
  int position = 0;
  Address address;

  bool operator==(const Value&) const = default;
};

/// An f32 that is stored in 8 bits is rounded, ties to even, and saturated; NaN gives the lowest integer. An s32 keeps
/// its low 8 bits, or is widened to s64. f16 and f32 take only an f32, and s32 and s64 only an s32.
///
/// The address has only loop indices, and reaches each element of the tensor once. If it lacks a loop's index, the
/// value must not depend on that index.
struct Store {
  ValueId value;
  Type type;
  Address address;

  bool operator==(const Store&) const = default;
};

struct Formula {
  std::vector<Value> values;
  /// The types of x0, x1, ..., which only an f16 or f32 gives as f32, and the others as s32. An s64 saturates. A map's
  /// tensor is as long as its addresses can reach, by the bounds that follow from the loops' extents, from 8-bit types
  /// and from literals in min, max, div and rem. An address without such bounds, or that could be negative, is invalid.
  std::vector<Type> tensors;
  int scalars = 0;
  std::vector<Store> stores;     // y0, y1, ... of a map
  std::optional<ValueId> fault;  // of a map: if this is not 0 at any point, the flag `fault` is set

  bool operator==(const Formula&) const = default;
};

/// The operands' names.
std::string_view tensor_name(int position);
std::string_view store_name(int position);
std::string_view scalar_name(int position);

/// Values that no store, fault or result needs are left out. Every tensor and scalar must be needed. The text depends
/// on what is computed, and not on the order of `values`.
std::string text_of(const Formula& formula);

/// Checks the types and the limits above. Throws std::invalid_argument.
Formula parse(std::string_view text);

}  // namespace qtune::formula
