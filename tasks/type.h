// The types of a workload's elements.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace qtune {

/// Only a map reads or writes s64.
enum class Type { s8, u8, s32, f16, f32, s64 };

inline constexpr std::array<std::string_view, 6> kTypeNames{"s8", "u8", "s32", "f16", "f32", "s64"};

constexpr std::string_view name_of(Type type) { return kTypeNames.at(static_cast<std::size_t>(type)); }

constexpr bool is_8bit(Type type) { return type == Type::s8 || type == Type::u8; }

constexpr int bytes_of(Type type) {
  if (is_8bit(type)) return 1;
  if (type == Type::s64) return 8;
  return type == Type::f16 ? 2 : 4;
}

/// The range of an 8-bit type.
constexpr int lowest_of(Type type) { return type == Type::s8 ? -128 : 0; }
constexpr int highest_of(Type type) { return type == Type::s8 ? 127 : 255; }

constexpr int integer_of(Type type, std::uint8_t byte) { return type == Type::s8 && byte >= 128 ? byte - 256 : byte; }

/// The bits of the nearest IEEE half, ties to even.
std::uint16_t to_half(float value);

/// One element as a number. A double holds every value of every Type, and of s64 those up to 2^53.
double element_of(Type type, const std::uint8_t* elements, std::int64_t index);

}  // namespace qtune
