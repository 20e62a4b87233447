// A formula while it is being written, with what its operands are bound to.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "tasks/formula/formula.h"
#include "tasks/recipe.h"

namespace qtune::whole {

using formula::Address;
using formula::Op;
using formula::ValueId;

/// Adding a value, a scalar or a tensor that the draft has already gives that one.
struct Draft {
  formula::Formula formula;
  std::vector<Binding> tensors;  // x0, x1, ...
  std::vector<float> scalars;    // c0, c1, ...

  const formula::Value& operator[](ValueId id) const { return formula.values[id]; }

  ValueId add(formula::Value value);
  ValueId apply(Op op, std::vector<ValueId> arguments);
  ValueId literal(double value) { return add({.number = value}); }
  ValueId integer(std::int64_t value) { return add({.type = Type::s32, .number = static_cast<double>(value)}); }
  ValueId scalar(float value);

  /// `op` is load, element or channel.
  ValueId read(Op op, const Binding& tensor, Type type, Address address = {});

  /// Brings a real into the range, where NaN gives `lo`.
  ValueId saturate(ValueId real, ValueId lo, ValueId hi);

  /// The number that a scalar or a literal holds.
  std::optional<float> constant(ValueId id) const;

  /// The other argument, if the value is that operation with a constant second argument. The constant goes into
  /// `number`.
  std::optional<ValueId> with_constant(ValueId id, Op op, float& number) const;
};

/// Copies values from one draft to another, each with all that it needs. What is never asked for is left behind.
class DraftCopier {
 public:
  /// Gives a value's stand-in, or nothing for a plain copy. It may call the copier.
  using Rule = std::function<std::optional<ValueId>(ValueId original, DraftCopier& copy)>;

  DraftCopier(const Draft& from, Draft& to, Rule rule = {}) : from_(from), to_(to), rule_(std::move(rule)) {}

  ValueId operator()(ValueId original);
  Address operator()(Address address);

 private:
  const Draft& from_;
  Draft& to_;
  Rule rule_;
  std::map<ValueId, ValueId> copies_;
};

bool is_reduction(Op op);

}  // namespace qtune::whole
