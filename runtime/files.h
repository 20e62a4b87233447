// Whole files at a time. Failures are std::system_error.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace qtune {

/// Empty if the file cannot be read.
std::string read_file(const std::filesystem::path& path);

/// For scratch files. A user's go through base/staged_file.h.
void write_file(const std::filesystem::path& path, std::string_view content);

/// A new folder under the system's temporary one, removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace qtune
