// The image's format, for C++, and the writing of one.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace qtune::whole {

namespace c {
#include "deploy/whole/runtime/image.h"
}

/// Appends rows and texts to an image, and gives their places in it.
class ImageWriter {
 public:
  template <class Row>
  c::table add_rows(const std::vector<Row>& rows) {
    return {append({reinterpret_cast<const char*>(rows.data()), rows.size() * sizeof(Row)}), std::ssize(rows)};
  }

  c::table add_bytes(std::string_view bytes) { return {append(bytes), std::ssize(bytes)}; }

  /// Equal texts are stored once.
  std::int64_t add_text(const std::string& text);

  /// Puts the header in front, with its magic, version and identity filled in.
  std::string finish(c::image_header header) &&;

 private:
  std::int64_t append(std::string_view bytes);

  std::string bytes_ = std::string(sizeof(c::image_header), '\0');
  std::map<std::string, std::int64_t> offset_by_text_;
};

/// Throws std::invalid_argument unless this is an image of today's version, exactly as it was linked.
void check_image(std::string_view image);

c::image_header header_of(std::string_view image);

/// In hexadecimal. It covers the weights too, by their checksum.
std::string identity_of(std::string_view image);

}  // namespace qtune::whole
