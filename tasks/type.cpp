#include "tasks/type.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace qtune {
namespace {

template <class Element>
Element load(const std::uint8_t* elements, std::int64_t index) {
  Element value;
  std::memcpy(&value, elements + index * sizeof value, sizeof value);
  return value;
}

double from_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  return bits >= 0x8000 ? -size : size;
}

}  // namespace

std::uint16_t to_half(float value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const float size = std::fabs(value);
  if (std::isnan(size)) return 0x7fff;
  if (size >= 65520) return sign | 0x7c00;
  // Count steps of the binade's own size. A count that rounds up to 2048 carries into the exponent.
  const int exponent = std::max(std::ilogb(size), -14);
  const auto steps = static_cast<int>(std::nearbyint(std::ldexp(size, 10 - exponent)));
  return static_cast<std::uint16_t>(sign | (((exponent + 14) << 10) + steps));
}

double element_of(Type type, const std::uint8_t* elements, std::int64_t index) {
  switch (type) {
    case Type::s32: return load<std::int32_t>(elements, index);
    case Type::s64: return static_cast<double>(load<std::int64_t>(elements, index));
    case Type::f16: return from_half(load<std::uint16_t>(elements, index));
    case Type::f32: return load<float>(elements, index);
    default: return integer_of(type, elements[index]);
  }
}

}  // namespace qtune
