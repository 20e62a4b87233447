/* ---- CUDA. The driver is opened at run time, so that building needs neither it nor a toolkit. ---- */

/* From cuda.h. */
enum { kOutOfMemory = 2, kUnsupportedPtx = 222 };
enum { kNotInitialized = 3, kDeinitialized = 4, kInvalidContext = 201, kContextIsDestroyed = 709 };
enum { kMaxDynamicSharedBytes = 8, kPlainSharedBytes = 48 << 10 };

struct kernels_module {
  void* driver;
  int (*cuGetErrorName)(int result, const char** name);
  int (*cuModuleLoadData)(void** image, const void* bytes);
  int (*cuModuleUnload)(void* image);
  int (*cuModuleGetFunction)(void** function, void* image, const char* symbol);
  int (*cuFuncSetAttribute)(void* function, int attribute, int value);
  int (*cuLaunchKernel)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream, void** parameters,
                        void** extra);
  void* images[kBinaryCount];
  void* functions[COUNT(kLaunches)];
};

static int lacks_context(int result) {
  return result == kNotInitialized || result == kDeinitialized || result == kInvalidContext ||
         result == kContextIsDestroyed;
}

static kernels_status check_result(const kernels_module* loaded, int result, const char* action) {
  const char* name = NULL;
  const char* remedy = "";
  if (result == 0) return KERNELS_OK;
  loaded->cuGetErrorName(result, &name);
  if (lacks_context(result)) remedy = "; make a CUDA context current first";
  if (result == kUnsupportedPtx) remedy = "; update the driver";
  return fail(result == kOutOfMemory ? KERNELS_NO_MEMORY : KERNELS_FAILED, "cannot %s a kernel built for '%s': %s%s",
              action, kDevice, name != NULL ? name : "an unknown error", remedy);
}

static kernels_status open_target(kernels_module* loaded) {
#define IMPORT(name) import_symbol(loaded->driver, #name, &loaded->name)
  loaded->driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
  if (loaded->driver != NULL && IMPORT(cuGetErrorName) && IMPORT(cuModuleLoadData) && IMPORT(cuModuleUnload) &&
      IMPORT(cuModuleGetFunction) && IMPORT(cuFuncSetAttribute) && IMPORT(cuLaunchKernel)) {
    return KERNELS_OK;
  }
  return fail(KERNELS_FAILED, "cannot open the NVIDIA driver (%s); install it", dlerror());
}

static kernels_status open_binary(kernels_module* loaded, int index) {
  const struct binary* const binary = &all_binaries()[index];
  void* image = NULL;
  int result = loaded->cuModuleLoadData(&image, binary->code);
  /* Drivers differ in the error with which they refuse a cubin. */
  if (result != 0 && result != kOutOfMemory && !lacks_context(result)) {
    result = loaded->cuModuleLoadData(&image, binary->ptx);
  }
  if (result == 0) loaded->images[index] = image;
  return check_result(loaded, result, "load");
}

static kernels_status open_function(kernels_module* loaded, int index) {
  const struct launch* const launch = &kLaunches[index];
  int result = loaded->cuModuleGetFunction(&loaded->functions[index], loaded->images[launch->binary], launch->symbol);
  if (result == 0 && launch->shared_bytes > kPlainSharedBytes) {
    result = loaded->cuFuncSetAttribute(loaded->functions[index], kMaxDynamicSharedBytes, (int)launch->shared_bytes);
  }
  return check_result(loaded, result, "prepare");
}

static void close_target(kernels_module* loaded) {
  for (int i = 0; i < kBinaryCount; ++i) {
    if (loaded->images[i] != NULL) loaded->cuModuleUnload(loaded->images[i]);
  }
  if (loaded->driver != NULL) dlclose(loaded->driver);
}

static kernels_status call_function(const kernels_module* loaded, int index, const int64_t grid[3], void* arguments,
                                    const kernels_executor* executor) {
  const int result = loaded->cuLaunchKernel(
      loaded->functions[index], (unsigned)grid[0], (unsigned)grid[1], (unsigned)grid[2], kLaunches[index].threads, 1, 1,
      kLaunches[index].shared_bytes, executor != NULL ? executor->stream : NULL, &arguments, NULL);
  return check_result(loaded, result, "launch");
}
