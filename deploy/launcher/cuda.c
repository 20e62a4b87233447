#include "deploy/launcher/cuda_code.c"

/* ---- A build's kernels, on a GPU ---- */

struct kernels_module {
  struct driver driver;
  void* modules[kBinaryCount];
  void* functions[COUNT(kLaunches)];
};

static kernels_status open_target(kernels_module* loaded) { return open_driver(&loaded->driver, kDevice); }

static kernels_status open_binary(kernels_module* loaded, int index) {
  const struct binary* const binary = &all_binaries()[index];
  return open_module(&loaded->driver, binary->code, binary->ptx, &loaded->modules[index]);
}

static kernels_status open_function(kernels_module* loaded, int index) {
  const struct launch* const launch = &kLaunches[index];
  return find_kernel(&loaded->driver, loaded->modules[launch->binary], launch->symbol, (int)launch->shared_bytes,
                     &loaded->functions[index]);
}

static void close_target(kernels_module* loaded) {
  for (int i = 0; i < kBinaryCount; ++i) {
    if (loaded->modules[i] != NULL) loaded->driver.cuModuleUnload(loaded->modules[i]);
  }
  if (loaded->driver.library != NULL) dlclose(loaded->driver.library);
}

static kernels_status call_function(const kernels_module* loaded, int index, const int64_t grid[3], void* arguments,
                                    const kernels_executor* executor) {
  return launch_kernel(&loaded->driver, loaded->functions[index], grid, kLaunches[index].threads,
                       kLaunches[index].shared_bytes, arguments, executor);
}
