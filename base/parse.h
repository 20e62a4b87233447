#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace qtune::text {

/// The whole of `digits` as a decimal number, if it is one and fits.
template <class Integer = std::int64_t>
std::optional<Integer> parse_integer(std::string_view digits) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  return error == std::errc{} && end == digits.end() ? std::optional(value) : std::nullopt;
}

}  // namespace qtune::text
