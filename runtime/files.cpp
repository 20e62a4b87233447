#include "runtime/files.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <system_error>

namespace qtune {

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write '" + path.string() + "'");
}

void replace_file(const std::filesystem::path& path, std::string_view content) {
  // A rename would replace a link, or /dev/null, and not write to it.
  const std::filesystem::file_status status = std::filesystem::symlink_status(path);
  if (exists(status) && !is_regular_file(status)) return write_file(path, content);

  const std::string aside = path.string() + "." + std::to_string(std::random_device()());
  try {
    write_file(aside, content);
    std::filesystem::rename(aside, path);
  } catch (const std::system_error&) {
    std::error_code ignored;
    std::filesystem::remove(aside, ignored);
    throw;
  }
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "qtune-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot make '" + pattern + "'");
  }
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace qtune
