#include "base/staged_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>

namespace qtune {
namespace {

/// Not derived from the destination's name, which may already be as long as a name can be.
std::string random_name() {
  std::random_device random;
  return "qtune-" + std::to_string(std::uniform_int_distribution<unsigned long long>()(random)) + ".partial";
}

/// Each step may be refused: only root gives a file away, and some file systems have no owners or modes.
void copy_access(const struct stat& old, int file) {
  if (fchown(file, old.st_uid, old.st_gid) != 0) std::ignore = fchown(file, static_cast<uid_t>(-1), old.st_gid);
  fchmod(file, old.st_mode & ALLPERMS);
}

}  // namespace

StagedFile::StagedFile(Destination destination)
    : destination_(std::move(destination)), staged_path_(destination_.target().parent_path() / random_name()) {
  struct stat old{};
  const bool replaces = stat(destination_.target().c_str(), &old) == 0;
  // A replacement starts out private, or another user could open it before it has the old file's mode.
  file_ = Descriptor(open(staged_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666));
  if (!file_.is_open()) fail();
  if (replaces) copy_access(old, file_.get());
}

StagedFile::~StagedFile() {
  if (!staged_path_.empty()) unlink(staged_path_.c_str());
}

void StagedFile::write(std::string_view piece) {
  while (!piece.empty()) {
    const ssize_t written = ::write(file_.get(), piece.data(), piece.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) piece.remove_prefix(written);
  }
}

void StagedFile::finish() {
  if (!file_.is_open()) return;
  // Without the sync, a loss of power could keep the rename and not the data. NFS reports a full disk only here.
  if (fsync(file_.get()) != 0 || close(file_.release()) != 0) fail();
}

void StagedFile::commit() {
  finish();
  destination_.check();
  if (std::rename(staged_path_.c_str(), destination_.target().c_str()) != 0) fail();
  staged_path_.clear();
}

void StagedFile::fail() const {
  const std::string cause = std::generic_category().message(errno);
  throw std::runtime_error("cannot write '" + destination_.path().string() + "' (" + cause +
                           "); name a file in a writable folder with room");
}

void write_output(const Destination& destination, std::string_view content) {
  StagedFile file(destination);
  file.write(content);
  file.commit();
}

}  // namespace qtune
