#include "base/signature.h"

#include <array>
#include <cstdint>
#include <string_view>

namespace qtune {

bool has_history_signature(std::istream& file) {
  constexpr std::size_t kIdOffset = 68;  // the application id is four bytes, the most significant first
  std::array<char, kIdOffset + 4> bytes{};
  file.read(bytes.data(), bytes.size());
  const std::string_view header(bytes.data(), bytes.size());
  std::uint32_t id = 0;
  for (const char byte : header.substr(kIdOffset)) id = id << 8 | static_cast<unsigned char>(byte);
  return header.starts_with("SQLite format 3") && id == kApplicationId;
}

}  // namespace qtune
