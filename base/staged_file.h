// The one way in which qtune writes a user's file.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/descriptor.h"
#include "base/destination.h"

namespace qtune {

/// A file that is written beside its destination, as qtune-*.partial, and takes the destination's place only when it is
/// committed. A failure or a kill before that leaves the old file whole. The new file has the old one's mode and, as
/// far as this user may give them, its owner and group. A symbolic link stays a link, and its target is replaced.
///
/// Files that belong together are all finished before any is committed, so that a full disk changes none of them.
/// Failures are std::runtime_error.
class StagedFile {
 public:
  explicit StagedFile(Destination destination);

  /// Removes what was not committed.
  ~StagedFile();

  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  /// Appends a piece of any size. There is no buffer, so pieces should not be tiny.
  void write(std::string_view piece);

  /// Puts all of it on the disk, and closes it.
  void finish();

  /// Finishes it if need be, checks the destination again, and renames it into place.
  void commit();

  /// Where it lies until it is committed.
  const std::filesystem::path& staged_path() const { return staged_path_; }

 private:
  [[noreturn]] void fail() const;

  Destination destination_;
  std::filesystem::path staged_path_;  // empty once committed
  Descriptor file_;
};

/// Stages and commits a file that is at hand in one piece.
void write_output(const Destination& destination, std::string_view content);

}  // namespace qtune
