// Adds primitives to a flow, in NumPy's manner. Each function simplifies what it can, and throws NotCovered for shapes
// that do not fit.
#pragma once

#include <string>
#include <vector>

#include "graph/whole/flow.h"

namespace qtune::whole {

Ref reshape(Ref tensor, const Extents& shape);
Ref transpose(Ref tensor, const Extents& permutation);
Ref broadcast(Ref tensor, const Extents& shape);
Ref slice(Ref tensor, std::size_t axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);
Ref concat(const std::vector<Ref>& parts, std::size_t axis);

/// The elements that a walk over the tensor's plain order visits, in that shape.
Ref view(Ref tensor, const Walk& walk, const Extents& shape);

/// A vector as a tensor of that rank, along one axis. A single value stays as it is.
Ref along(Ref vector, std::size_t axis, std::size_t rank);

/// `positions` has an s32 tensor for each axis of `data`. They broadcast to the result's shape.
Ref take(Ref data, const std::vector<Ref>& positions);

/// The arguments broadcast. The result is f32 or s32.
Ref apply(Op op, const std::vector<Ref>& arguments);

inline Ref add(Ref a, Ref b) { return apply(Op::add, {a, b}); }
inline Ref sub(Ref a, Ref b) { return apply(Op::sub, {a, b}); }
inline Ref mul(Ref a, Ref b) { return apply(Op::mul, {a, b}); }
inline Ref div(Ref a, Ref b) { return apply(Op::div, {a, b}); }
inline Ref less(Ref a, Ref b) { return apply(Op::less, {a, b}); }
inline Ref equal(Ref a, Ref b) { return apply(Op::equal, {a, b}); }
inline Ref select(Ref condition, Ref yes, Ref no) { return apply(Op::select, {condition, yes, no}); }

/// A number of an operator's definition, as a real or an integer like `other`.
Ref like(Ref other, double value);

/// As ONNX's Cast: a real is truncated, and an integer wraps around.
Ref cast(Ref tensor, Type type);

/// To a type that holds the value already, as u8 does a truth value.
Ref convert(Ref tensor, Type type);

/// The run fails with the complaint where the condition is not 0.
Ref guard(Ref tensor, Ref condition, const std::string& complaint);

/// The zero point may be null. It and the scale broadcast.
Ref quantize(Ref tensor, Ref scale, Ref zero, Type type);
Ref dequantize(Ref tensor, Ref scale, Ref zero);

/// Whether it is a `dequantize` with one scale and zero point.
bool is_dequantized_as_one(Ref tensor);

/// The axes stay, with an extent of 1.
Ref reduce(Op op, Ref tensor, const Extents& axes);

}  // namespace qtune::whole
