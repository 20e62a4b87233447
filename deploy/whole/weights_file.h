// The bytes of a weights file, without a copy of them. runtime/image.h has the format.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace qtune::whole {

class WeightsFile {
 public:
  /// Gives the bytes that the piece takes in the file, with its padding.
  std::int64_t add(std::shared_ptr<const std::string> piece);

  /// Of the pieces.
  std::int64_t bytes() const { return bytes_; }
  std::uint64_t checksum() const;

  /// Writes the header, which ties the file to an image that has those two.
  void belong_to(std::string_view image);

  /// The whole file is these, one after another.
  std::vector<std::string_view> parts() const;

 private:
  std::string header_;
  std::vector<std::shared_ptr<const std::string>> pieces_;
  std::int64_t bytes_ = 0;
};

/// Whether a file that starts so is a weights file, of any version.
bool is_weights_file(std::string_view start);

}  // namespace qtune::whole
