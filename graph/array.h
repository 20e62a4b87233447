// Element types, shapes and values of a model's tensors, free of ONNX's headers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tasks/type.h"

namespace qtune {

/// Numbered as in ONNX's TensorProto. Values that have no name here occur too.
enum class Element : int {
  unknown = 0,
  f32 = 1,
  u8 = 2,
  s8 = 3,
  u16 = 4,
  s16 = 5,
  s32 = 6,
  s64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
  u4 = 21,
  s4 = 22,
};

/// As ONNX's manual spells it, for messages.
std::string name_of(Element element);

/// 0 for strings, and for elements that share a byte.
int bytes_of(Element element);

/// The workload's name for an element, if it has one.
std::optional<Type> type_of(Element element);

using Extents = std::vector<std::int64_t>;

/// Saturates at the largest std::int64_t. No extent may be negative.
std::int64_t elements_of(const Extents& shape);

/// Whether a constant of this shape might be a scale, a zero point, a bias or a shape, so that its values matter.
bool is_small(const Extents& shape);

/// "1x3x224x224", or "scalar".
std::string text_of(const Extents& shape);

struct Array {
  Element element = Element::unknown;
  Extents shape;
  std::string bytes;  // a string, so that protobuf can hand its own over without a copy
};

struct NamedArray {
  std::string name;
  Array array;
};

using Arrays = std::map<std::string, Array>;

/// Each element as a number. Empty unless the array holds s64, or one of a workload's types.
std::vector<double> values_of(const Array& array);

struct Difference {
  double error = 0;            // the largest: in steps of an integer, or in parts of the largest real that was expected
  std::int64_t differing = 0;  // elements that are not identical
};

/// The arrays hold one of a workload's types. The error is infinite if their types or shapes differ.
Difference difference_of(const Array& actual, const Array& expected);

}  // namespace qtune
