#include "base/destination.h"

#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include "base/signature.h"

namespace qtune {
namespace {

namespace fs = std::filesystem;

/// Follows symbolic links, even to a file that does not exist yet. For a loop of links, the result is still a link.
fs::path resolve(fs::path path) {
  constexpr int kMostLinks = 40;  // Linux's own limit
  std::error_code error;
  path = fs::absolute(path, error);
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  const fs::path folder = fs::canonical(path.parent_path(), error);
  return error ? path : folder / path.filename();
}

bool is_history(const fs::path& path) {
  std::error_code missing;
  if (!fs::is_regular_file(path, missing)) return false;  // opening a pipe would block
  std::ifstream file(path, std::ios::binary);
  return has_history_signature(file);
}

/// SQLite needs a history's journal to undo a write that was cut short.
bool is_journal(const fs::path& path) {
  const std::string suffix = "-journal";
  const std::string& name = path.native();
  return name.ends_with(suffix) && is_history(name.substr(0, name.size() - suffix.size()));
}

}  // namespace

Destination::Destination(fs::path path, Paths in_use)
    : path_(std::move(path)), target_(resolve(path_)), in_use_(std::move(in_use)) {
  std::erase(in_use_, fs::path());
  check();
}

void Destination::check() const {
  const auto refuse = [&](const std::string& complaint) {
    throw std::invalid_argument("the output '" + path_.string() + "' " + complaint);
  };
  std::error_code error;
  const fs::file_status status = fs::symlink_status(target_, error);
  const bool is_there = fs::exists(status);
  if (path_.empty()) refuse("is not a file, as its name is empty; name a file");
  if (error == std::errc::filename_too_long) refuse("has too long a name; give a shorter one");
  if (fs::is_symlink(status)) refuse("is a loop of symbolic links; remove it, or name another file");
  if (is_there && !fs::is_regular_file(status)) refuse("is not a file, but a folder or a device; name a file");
  if (!fs::is_directory(target_.parent_path(), error)) refuse("is in a folder that does not exist; make it");

  for (const fs::path& other : in_use_) {
    if (resolve(other) != target_ && !fs::equivalent(other, target_, error)) continue;
    refuse("is in use by this command as '" + other.string() + "', which would be overwritten; name another file");
  }
  if (is_there && access(target_.c_str(), R_OK) != 0) {
    refuse("cannot be read, so it might be a history; remove it, or name another file");
  }
  if (is_history(target_)) refuse("is a history, which is never overwritten; name another file");
  if (is_journal(target_)) refuse("is the journal of a history, which is never overwritten; name another file");

  if (access(target_.parent_path().c_str(), W_OK | X_OK) != 0) {
    const std::string cause = std::generic_category().message(errno);
    throw std::runtime_error("cannot write '" + path_.string() + "' (" + cause + "); name a file in a writable folder");
  }
}

}  // namespace qtune
