// Reading JSON that a user may have written.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string_view>
#include <tuple>

namespace qtune {

/// Whether arrays and objects nest more than `levels` deep, so that a recursive copy or dump might overflow the stack.
///
/// This is a pass of its own that keeps nothing. With a callback, the library searches an array's elements each time
/// one of them ends, so a pass that kept them would take quadratic time.
inline bool nests_deeper(std::string_view text, int levels) {
  if (std::ranges::count(text, '{') + std::ranges::count(text, '[') <= levels) return false;
  using Event = nlohmann::json::parse_event_t;
  bool is_deeper = false;
  const auto note_depth = [&](int depth, Event event, const nlohmann::json&) {
    if (event == Event::object_start || event == Event::array_start) is_deeper = is_deeper || depth >= levels;
    return false;
  };
  std::ignore = nlohmann::json::parse(text, note_depth, /*allow_exceptions=*/false, /*ignore_comments=*/true);
  return is_deeper;
}

}  // namespace qtune
