#include "runtime/cpu/compiler_command.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <sstream>

#include "base/format.h"

namespace qtune {
namespace {

namespace fs = std::filesystem;

/// A program on PATH, a file of flags as in @flags.txt, or else the word itself.
fs::path file_named_by(const std::string& word) {
  if (word.starts_with('@')) return word.substr(1);
  const char* const search_path = std::getenv("PATH");
  std::istringstream folders(search_path != nullptr && word.find('/') == std::string::npos ? search_path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access((fs::path(folder) / word).c_str(), X_OK) == 0) return fs::path(folder) / word;
  }
  return word;
}

}  // namespace

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::vector<std::string> compiler_command() {
  const char* const chosen = std::getenv("CXX");
  if (chosen != nullptr && access(chosen, X_OK) == 0) return {chosen};  // a path may hold spaces
  if (auto words = words_of(chosen != nullptr ? chosen : ""); !words.empty()) return words;
  return {access(QTUNE_BUILD_COMPILER, X_OK) == 0 ? QTUNE_BUILD_COMPILER : "c++"};
}

std::string flags_of(const std::vector<std::string>& command) {
  std::string flags;
  for (const std::string& word : command) {
    if (!flags.empty() || word.starts_with('-') || word.starts_with('@')) flags += " " + word;
  }
  return flags;
}

std::string fingerprint_of(const std::vector<std::string>& command) {
  std::string fingerprint;
  for (const std::string& word : command) {
    fingerprint += word + '\n';
    std::error_code no_file;
    const fs::path file = file_named_by(word);
    const std::uintmax_t size = fs::file_size(file, no_file);
    if (no_file) continue;
    fingerprint += text::format("{} {}\n", size, fs::last_write_time(file, no_file).time_since_epoch().count());
  }
  return fingerprint;
}

}  // namespace qtune
