/* ---- Code for a GPU. The driver is opened at run time, so that building needs neither it nor a toolkit. ---- */

/* From cuda.h. */
enum { kOutOfMemory = 2, kUnsupportedPtx = 222 };
enum { kNotInitialized = 3, kDeinitialized = 4, kInvalidContext = 201, kContextIsDestroyed = 709 };
enum { kMaxDynamicSharedBytes = 8, kPlainSharedBytes = 48 << 10 };

struct driver {
  void* library;
  const char* device; /* that the kernels were built for */
  int (*cuGetErrorName)(int result, const char** name);
  int (*cuModuleLoadData)(void** module, const void* bytes);
  int (*cuModuleUnload)(void* module);
  int (*cuModuleGetFunction)(void** function, void* module, const char* symbol);
  int (*cuFuncSetAttribute)(void* function, int attribute, int value);
  int (*cuLaunchKernel)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream, void** parameters,
                        void** extra);
};

static int lacks_context(int result) {
  return result == kNotInitialized || result == kDeinitialized || result == kInvalidContext ||
         result == kContextIsDestroyed;
}

/* `action` is as in "load a kernel". */
static kernels_status check_result(const struct driver* driver, int result, const char* action) {
  const char* name = NULL;
  const char* remedy = "";
  if (result == 0) return KERNELS_OK;
  driver->cuGetErrorName(result, &name);
  if (lacks_context(result)) remedy = "; make a CUDA context current first";
  if (result == kUnsupportedPtx) remedy = "; update the driver";
  return fail(result == kOutOfMemory ? KERNELS_NO_MEMORY : KERNELS_FAILED, "cannot %s built for '%s': %s%s", action,
              driver->device, name != NULL ? name : "an unknown error", remedy);
}

static kernels_status refuse_driver(void) {
  return fail(KERNELS_FAILED, "cannot open the NVIDIA driver (%s); install it", dlerror());
}

static kernels_status open_driver(struct driver* driver, const char* device) {
#define IMPORT(name) import_symbol(driver->library, #name, &driver->name)
  driver->device = device;
  driver->library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
  const int is_open = driver->library != NULL && IMPORT(cuGetErrorName) && IMPORT(cuModuleLoadData) &&
                      IMPORT(cuModuleUnload) && IMPORT(cuModuleGetFunction) && IMPORT(cuFuncSetAttribute) &&
                      IMPORT(cuLaunchKernel);
  return is_open ? KERNELS_OK : refuse_driver();
#undef IMPORT
}

static kernels_status open_module(const struct driver* driver, const void* cubin, const void* ptx, void** module) {
  void* loaded = NULL;
  int result = driver->cuModuleLoadData(&loaded, cubin);
  /* Drivers differ in the error with which they refuse a cubin. */
  if (result != 0 && result != kOutOfMemory && !lacks_context(result)) result = driver->cuModuleLoadData(&loaded, ptx);
  if (result == 0) *module = loaded;
  return check_result(driver, result, "load a kernel");
}

static kernels_status find_kernel(const struct driver* driver, void* module, const char* symbol, int shared_bytes,
                                  void** function) {
  int result = driver->cuModuleGetFunction(function, module, symbol);
  if (result == 0 && shared_bytes > kPlainSharedBytes) {
    result = driver->cuFuncSetAttribute(*function, kMaxDynamicSharedBytes, shared_bytes);
  }
  return check_result(driver, result, "prepare a kernel");
}

static kernels_status launch_kernel(const struct driver* driver, void* function, const int64_t grid[3],
                                    unsigned threads, unsigned shared_bytes, void* arguments,
                                    const kernels_executor* executor) {
  const int result =
      driver->cuLaunchKernel(function, (unsigned)grid[0], (unsigned)grid[1], (unsigned)grid[2], threads, 1, 1,
                             shared_bytes, executor != NULL ? executor->stream : NULL, &arguments, NULL);
  return check_result(driver, result, "launch a kernel");
}
