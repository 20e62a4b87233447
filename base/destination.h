#pragma once

#include <filesystem>
#include <vector>

namespace qtune {

using Paths = std::vector<std::filesystem::path>;

/// A place where a command may write a file for its user. StagedFile writes nowhere else, so no output escapes the
/// checks. Make one before any long work; the checks are made again just before the file is replaced.
class Destination {
 public:
  /// `in_use` has every file that the command reads, and its other outputs. They need not exist, and empty paths are
  /// passed over. Throws as check() does.
  Destination(std::filesystem::path path, Paths in_use);

  /// As the user gave it.
  const std::filesystem::path& path() const { return path_; }

  /// Absolute, and past every symbolic link, even one that leads to no file yet.
  const std::filesystem::path& target() const { return target_; }

  /// Throws std::invalid_argument if the target is a history, a file in use under any name or link, no regular file, or
  /// in no folder. Throws std::runtime_error if its folder cannot be written.
  void check() const;

 private:
  std::filesystem::path path_;
  std::filesystem::path target_;
  Paths in_use_;
};

}  // namespace qtune
