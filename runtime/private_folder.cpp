#include "runtime/private_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/descriptor.h"
#include "runtime/files.h"

namespace qtune {
namespace {

namespace fs = std::filesystem;

/// An access control list that lets another user write shows in the group's bits.
bool is_private(const Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

Descriptor open_folder(const fs::path& folder) {
  return Descriptor(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace

fs::path make_private_folder(const fs::path& wanted) {
  const fs::path outer = fs::absolute(wanted.has_filename() ? wanted : wanted.parent_path());
  fs::create_directories(outer.parent_path());
  for (const fs::path& folder : {outer, outer / ("user-" + std::to_string(geteuid()))}) {
    mkdir(folder.c_str(), S_IRWXU);
    if (is_private(open_folder(folder))) return folder;
  }
  throw std::system_error(EACCES, std::generic_category(), "cannot make a private folder in '" + outer.string() + "'");
}

std::string read_private_file(const fs::path& path) {
  // What is checked and read is what was opened, since another user may be able to rename a folder on the way to it.
  const Descriptor folder = open_folder(path.parent_path());
  const Descriptor file(openat(folder.get(), path.filename().c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!is_private(folder) || !is_private(file)) return "";
  struct stat status{};
  fstat(file.get(), &status);
  std::string content(status.st_size, '\0');
  return read(file.get(), content.data(), content.size()) == status.st_size ? content : "";
}

void write_private_file(const fs::path& path, std::string_view content) {
  std::string aside = path.string() + ".XXXXXX";
  const Descriptor file(mkostemp(aside.data(), O_CLOEXEC));
  if (!file.is_open()) throw std::system_error(errno, std::generic_category(), "cannot make '" + aside + "'");
  const bool is_whole = write(file.get(), content.data(), content.size()) == std::ssize(content);
  if (is_whole && rename(aside.c_str(), path.c_str()) == 0) return;
  unlink(aside.c_str());
  throw std::system_error(EIO, std::generic_category(), "cannot write '" + path.string() + "'");
}

}  // namespace qtune
