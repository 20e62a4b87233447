#include "graph/array.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string_view>

namespace qtune {
namespace {

struct Facts {
  std::string_view name;
  int bytes;
};

// In the order of ONNX's numbers.
constexpr auto kFacts = std::to_array<Facts>({
    {"unknown", 0},        {"float", 4},    {"uint8", 1},        {"int8", 1},           {"uint16", 2},
    {"int16", 2},          {"int32", 4},    {"int64", 8},        {"string", 0},         {"bool", 1},
    {"float16", 2},        {"double", 8},   {"uint32", 4},       {"uint64", 8},         {"complex64", 8},
    {"complex128", 16},    {"bfloat16", 2}, {"float8e4m3fn", 1}, {"float8e4m3fnuz", 1}, {"float8e5m2", 1},
    {"float8e5m2fnuz", 1}, {"uint4", 0},    {"int4", 0},         {"float4e2m1", 0},     {"float8e8m0", 1},
    {"uint2", 0},          {"int2", 0},
});

const Facts& facts_of(Element element) {
  const auto index = static_cast<std::size_t>(element);
  return kFacts.at(index < kFacts.size() ? index : 0);
}

}  // namespace

std::string name_of(Element element) { return std::string(facts_of(element).name); }

int bytes_of(Element element) { return facts_of(element).bytes; }

std::optional<Type> type_of(Element element) {
  switch (element) {
    case Element::s8: return Type::s8;
    case Element::u8: return Type::u8;
    case Element::s32: return Type::s32;
    case Element::f16: return Type::f16;
    case Element::f32: return Type::f32;
    default: return std::nullopt;
  }
}

std::int64_t elements_of(const Extents& shape) {
  constexpr std::int64_t kLargest = std::numeric_limits<std::int64_t>::max();
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count = extent != 0 && count > kLargest / extent ? kLargest : count * extent;
  return count;
}

bool is_small(const Extents& shape) {
  constexpr std::int64_t kLargestMatrix = 256;
  constexpr std::int64_t kLongestVector = 1 << 20;  // a scale for each word of a large vocabulary
  const std::int64_t count = elements_of(shape);
  const bool is_vector = std::ranges::count(shape, count) > 0;
  return count <= (is_vector ? kLongestVector : kLargestMatrix);
}

std::string text_of(const Extents& shape) {
  std::string text;
  for (const std::int64_t extent : shape) text += (text.empty() ? "" : "x") + std::to_string(extent);
  return text.empty() ? "scalar" : text;
}

std::vector<double> values_of(const Array& array) {
  if (array.element == Element::s64) {
    std::vector<std::int64_t> integers(array.bytes.size() / sizeof(std::int64_t));
    std::copy_n(array.bytes.data(), integers.size() * sizeof(std::int64_t), reinterpret_cast<char*>(integers.data()));
    return {integers.begin(), integers.end()};
  }
  const auto type = type_of(array.element);
  if (!type) return {};
  const auto* elements = reinterpret_cast<const std::uint8_t*>(array.bytes.data());
  std::vector<double> values(array.bytes.size() / bytes_of(array.element));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = element_of(*type, elements, i);
  return values;
}

Difference difference_of(const Array& actual, const Array& expected) {
  if (actual.element != expected.element || actual.shape != expected.shape) return {HUGE_VAL};
  const std::vector<double> ours = values_of(actual);
  const std::vector<double> theirs = values_of(expected);
  Difference difference;
  double largest = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (std::isfinite(theirs[i])) largest = std::max(largest, std::abs(theirs[i]));
    if (ours[i] == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]))) continue;
    const double error = std::abs(ours[i] - theirs[i]);
    difference.error = std::isnan(error) ? HUGE_VAL : std::max(difference.error, error);
    ++difference.differing;
  }
  const bool is_real = actual.element == Element::f32 || actual.element == Element::f16;
  if (is_real && difference.differing != 0) difference.error /= largest;
  return difference;
}

}  // namespace qtune
