#include "runtime/cpu/cpu_program.h"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "runtime/files.h"

namespace qtune {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// The loader knows a library by its path, so the descriptor in that path stays open while it is loaded.
std::string path_of(const File& file) { return "/proc/self/fd/" + std::to_string(fileno(file.get())); }

/// Code is loaded from memory: a temporary folder may be mounted noexec, and a cache entry evicted.
File in_memory(const std::string& code) {
  File file(fdopen(memfd_create("qtune-kernel", MFD_CLOEXEC), "r"), std::fclose);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot make a file in memory");
  write_file(path_of(file), code);
  return file;
}

}  // namespace

CpuProgram::CpuProgram(const Plan& plan, const Binary& binary)
    : file_(in_memory(binary.code)), library_({path_of(file_)}, SharedLibrary::Lifetime::object) {
  for (const auto* launches : {&plan.pack, &plan.run}) {
    for (const Launch& launch : *launches) kernels_[launch.kernel] = library_.function<Function>(launch.kernel.c_str());
  }
}

void CpuProgram::launch(const Launch& launch, const Grid& grid, const void* arguments,
                        const ParallelFor& parallel_for) const {
  Function* const kernel = kernels_.at(launch.kernel);
  if (grid.x == 1) return kernel(arguments, 0, 1);
  const auto body = [&](std::int64_t begin, std::int64_t end) { kernel(arguments, begin, end); };
  parallel_for(grid.x, std::cref(body));  // a std::function keeps a reference off the heap
}

}  // namespace qtune
