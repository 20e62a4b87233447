// Messages quote names from the model, which may hold any bytes.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/format.h"

namespace qtune {

/// The text with a space for each control character, and none at its end.
std::string one_line(std::string_view text);

/// The first few names, quoted, and how many more there are. "none" for no names.
std::string list_of(const std::vector<std::string>& names);

/// Reports bad input.
template <class... Arguments>
[[noreturn]] void refuse(std::format_string<const Arguments&...> format, const Arguments&... arguments) {
  throw std::invalid_argument(one_line(text::format(format, arguments...)));
}

}  // namespace qtune
