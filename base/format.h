// std::format, checked at compile time as usual, but with its engine in one object file. Called directly, it adds
// about six seconds to the compilation of every file that uses it.
#pragma once

#include <format>
#include <string>
#include <string_view>

namespace qtune::text {

std::string vformat(std::string_view pattern, std::format_args values);

template <class... Values>
std::string format(std::format_string<const Values&...> pattern, const Values&... values) {
  return text::vformat(pattern.get(), std::make_format_args(values...));
}

}  // namespace qtune::text
