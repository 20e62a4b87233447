// Preloaded, this makes every file system one without locks. NO_LOCKS_ERRNO is the number of the error to give.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace {

constexpr int kSetLock = 6;  // F_SETLK. Its header would declare the functions below in another way.

}  // namespace

extern "C" int fcntl(int file, int command, void* argument) {
  if (command != kSetLock) return static_cast<int>(syscall(SYS_fcntl, file, command, argument));
  errno = static_cast<int>(std::strtol(std::getenv("NO_LOCKS_ERRNO"), nullptr, 10));
  return -1;
}

extern "C" int fcntl64(int file, int command, void* argument) { return fcntl(file, command, argument); }
