#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "deploy/launcher/cpu_code.c"

/* ---- A build's kernels, on the CPU ---- */

struct kernels_module {
  struct library libraries[kBinaryCount];
  range_function* functions[COUNT(kLaunches)];
};

static kernels_status open_target(kernels_module* loaded) {
  (void)loaded;
  return require_isa(kIsa);
}

static kernels_status open_binary(kernels_module* loaded, int index) {
  const struct binary* const binary = &all_binaries()[index];
  return open_library(&loaded->libraries[index], binary->code, binary->code_bytes, kDevice);
}

static kernels_status open_function(kernels_module* loaded, int index) {
  const struct launch* const launch = &kLaunches[index];
  return find_range_function(&loaded->libraries[launch->binary], launch->symbol, &loaded->functions[index]);
}

static void close_target(kernels_module* loaded) {
  for (int i = 0; i < kBinaryCount; ++i) close_library(&loaded->libraries[i]);
}

static kernels_status call_function(const kernels_module* loaded, int index, const int64_t grid[3], void* arguments,
                                    const kernels_executor* executor) {
  run_items(loaded->functions[index], arguments, grid[0], executor);
  return KERNELS_OK;
}
