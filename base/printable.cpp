#include "base/printable.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/format.h"

namespace qtune::text {
namespace {

/// The first and the last of each range.
constexpr std::array<std::pair<std::uint32_t, std::uint32_t>, 6> kControls{
    {{0x00, 0x1f}, {0x7f, 0x9f}, {0x061c, 0x061c}, {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x206f}}};

bool is_control(std::uint32_t code) {
  return std::ranges::any_of(kControls, [&](const auto& range) { return code >= range.first && code <= range.second; });
}

struct Character {
  std::uint32_t code;
  std::size_t bytes;
};

/// Nothing unless `text` begins with a character of UTF-8 in its shortest form.
std::optional<Character> first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes == 0) return Character{lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return std::nullopt;
  std::uint32_t code = lead & (0x7fU >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    if ((byte & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr std::array<std::uint32_t, 5> kLeastCode{0, 0, 0x80, 0x800, 0x10000};  // by the number of bytes
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kLeastCode.at(bytes) || code > 0x10ffff || is_surrogate) return std::nullopt;
  return Character{code, bytes};
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::optional<Character> character = first_character(text);
    const std::size_t bytes = character ? character->bytes : 1;
    if (character && !is_control(character->code)) {
      result += text.substr(0, bytes);
    } else if (bytes == 1) {
      result += text::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    } else {
      result += text::format("\\u{:04x}", character->code);
    }
    text.remove_prefix(bytes);
  }
  return result;
}

std::string printable_json(std::string_view json) {
  std::string result;
  while (!json.empty()) {
    // An export may be gigabytes, nearly all of it ASCII. A C0 control here is white space between values.
    const auto* const special = std::ranges::find_if(json, [](unsigned char byte) { return byte >= 0x7f; });
    result.append(json.begin(), special);
    json = {special, json.end()};
    if (json.empty()) break;
    const std::optional<Character> character = first_character(json);
    if (character && !is_control(character->code)) {
      result += json.substr(0, character->bytes);
    } else {
      result += text::format("\\u{:04x}", character ? character->code : 0xfffd);
    }
    json.remove_prefix(character ? character->bytes : 1);
  }
  return result;
}

}  // namespace qtune::text
