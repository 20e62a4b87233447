#include "base/message.h"

#include <algorithm>

#include "base/format.h"

namespace qtune {

std::string one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  return line.erase(line.find_last_not_of(' ') + 1);
}

std::string list_of(const std::vector<std::string>& names) {
  constexpr std::size_t kShown = 8;
  if (names.empty()) return "none";
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), kShown); ++i) list += (i == 0 ? "'" : ", '") + names[i] + "'";
  return names.size() > kShown ? text::format("{} and {} more", list, names.size() - kShown) : list;
}

}  // namespace qtune
