#include "deploy/launcher/cuda_code.c"

/* ---- A model on a GPU: its context, its kernels and its weights ---- */

/* From cuda.h. */
enum { kNonBlockingStream = 1 };

/* CUDA_KERNEL_NODE_PARAMS_v1, which the entry points without a suffix take. */
struct kernel_node {
  void* function;
  unsigned grid[3], block[3], shared_bytes;
  void **parameters, **extra;
};

struct gpu_model {
  struct driver driver;
  int (*cuInit)(unsigned flags);
  int (*cuDeviceGet)(int* card, int ordinal);
  int (*cuDevicePrimaryCtxRetain)(void** context, int card);
  int (*cuDevicePrimaryCtxRelease_v2)(int card);
  int (*cuCtxGetCurrent)(void** context);
  int (*cuCtxSetCurrent)(void* context);
  int (*cuMemGetInfo_v2)(size_t* free_bytes, size_t* total_bytes);
  int (*cuMemAlloc_v2)(uintptr_t* address, size_t bytes);
  int (*cuMemFree_v2)(uintptr_t address);
  int (*cuMemcpyHtoDAsync_v2)(uintptr_t to, const void* from, size_t bytes, void* stream);
  int (*cuMemcpyDtoHAsync_v2)(void* to, uintptr_t from, size_t bytes, void* stream);
  int (*cuMemsetD8Async)(uintptr_t to, unsigned char value, size_t bytes, void* stream);
  int (*cuStreamCreate)(void** stream, unsigned flags);
  int (*cuStreamDestroy_v2)(void* stream);
  int (*cuStreamSynchronize)(void* stream);
  int (*cuStreamIsCapturing)(void* stream, int* is_capturing);
  int (*cuGraphCreate)(void** graph, unsigned flags);
  int (*cuGraphAddKernelNode)(void** node, void* graph, void* const* after, size_t count, const struct kernel_node*);
  int (*cuGraphInstantiateWithFlags)(void** executable, void* graph, unsigned long long flags);
  int (*cuGraphUpload)(void* executable, void* stream);
  int (*cuGraphExecKernelNodeSetParams)(void* executable, void* node, const struct kernel_node*);
  int (*cuGraphLaunch)(void* executable, void* stream);
  int (*cuGraphExecDestroy)(void* executable);
  int (*cuGraphDestroy)(void* graph);

  void* context;
  int card, holds_primary_context;
  void** modules;
  void** functions;

  /* Only while the weights load. */
  void* stream;
  void* chunk;
};

static struct gpu_model* gpu_of(const kernels_model* model) { return (struct gpu_model*)model->own; }

static int import_entry_points(struct gpu_model* gpu) {
#define IMPORT(name) import_symbol(gpu->driver.library, #name, &gpu->name)
  return IMPORT(cuInit) && IMPORT(cuDeviceGet) && IMPORT(cuDevicePrimaryCtxRetain) &&
         IMPORT(cuDevicePrimaryCtxRelease_v2) && IMPORT(cuCtxGetCurrent) && IMPORT(cuCtxSetCurrent) &&
         IMPORT(cuMemGetInfo_v2) && IMPORT(cuMemAlloc_v2) && IMPORT(cuMemFree_v2) && IMPORT(cuMemcpyHtoDAsync_v2) &&
         IMPORT(cuMemcpyDtoHAsync_v2) && IMPORT(cuMemsetD8Async) && IMPORT(cuStreamCreate) &&
         IMPORT(cuStreamDestroy_v2) && IMPORT(cuStreamSynchronize) && IMPORT(cuStreamIsCapturing) &&
         IMPORT(cuGraphCreate) && IMPORT(cuGraphAddKernelNode) && IMPORT(cuGraphInstantiateWithFlags) &&
         IMPORT(cuGraphUpload) && IMPORT(cuGraphExecKernelNodeSetParams) && IMPORT(cuGraphLaunch) &&
         IMPORT(cuGraphExecDestroy) && IMPORT(cuGraphDestroy);
#undef IMPORT
}

static kernels_status choose_context(struct gpu_model* gpu) {
  int result = gpu->cuInit(0);
  if (result == 0) result = gpu->cuCtxGetCurrent(&gpu->context);
  if (result == 0 && gpu->context == NULL) {
    result = gpu->cuDeviceGet(&gpu->card, 0);
    if (result == 0) result = gpu->cuDevicePrimaryCtxRetain(&gpu->context, gpu->card);
    gpu->holds_primary_context = result == 0;
  }
  if (result != 0) gpu->context = NULL;
  return check_result(&gpu->driver, result, "find a GPU for a model");
}

/* Any thread may call, whatever its context. Gives that context, for leave_context. */
static void* enter_context(const struct gpu_model* gpu) {
  void* callers = NULL;
  gpu->cuCtxGetCurrent(&callers);
  if (callers != gpu->context) gpu->cuCtxSetCurrent(gpu->context);
  return callers;
}

static void leave_context(const struct gpu_model* gpu, void* callers) {
  if (callers != gpu->context) gpu->cuCtxSetCurrent(callers);
}

static kernels_status allocate_on_gpu(const kernels_model* model, size_t bytes, char** memory) {
  const struct gpu_model* const gpu = gpu_of(model);
  uintptr_t address = 0;
  size_t free_bytes = 0, total_bytes = 0;
  const int result = gpu->cuMemAlloc_v2(&address, bytes);
  if (result == 0) *memory = (char*)address;
  if (result != kOutOfMemory) return check_result(&gpu->driver, result, "allocate memory for a model");
  gpu->cuMemGetInfo_v2(&free_bytes, &total_bytes);
  return fail(KERNELS_NO_MEMORY,
              "the model needs %.1f MB of the GPU's memory, and %.1f MB for each session, but %.1f of its %.1f MB are "
              "free; free some, or build for smaller sizes",
              megabytes(model->info.weight_bytes), megabytes(model->info.session_bytes), megabytes(free_bytes),
              megabytes(total_bytes));
}

static kernels_status load_gpu_chunk(const kernels_model* model, struct weights_reader* reader, char* to,
                                     size_t bytes) {
  const struct gpu_model* const gpu = gpu_of(model);
  if (read_chunk(reader, gpu->chunk, bytes) != KERNELS_OK) return KERNELS_BAD_ARGUMENT;
  int result = gpu->cuMemcpyHtoDAsync_v2((uintptr_t)to, gpu->chunk, bytes, gpu->stream);
  if (result == 0) result = gpu->cuStreamSynchronize(gpu->stream);
  return check_result(&gpu->driver, result, "upload the weights of a model");
}

static kernels_status load_gpu_weights(kernels_model* model, struct weights_reader* reader) {
  struct gpu_model* const gpu = gpu_of(model);
  kernels_status status = allocate_on_gpu(model, model->info.weight_bytes, &model->weights);
  if (status != KERNELS_OK) return status;
  status = check_result(&gpu->driver, gpu->cuStreamCreate(&gpu->stream, kNonBlockingStream), "load a model");
  if (status != KERNELS_OK) return status;

  const kernels_executor executor = {sizeof executor, gpu->stream, NULL, NULL};
  gpu->chunk = malloc(kChunkBytes);
  status = gpu->chunk != NULL ? load_weights(model, reader, load_gpu_chunk, &executor) : refuse_host_memory();
  const int result = gpu->cuStreamSynchronize(gpu->stream);
  gpu->cuStreamDestroy_v2(gpu->stream);
  free(gpu->chunk);
  return status != KERNELS_OK ? status : check_result(&gpu->driver, result, "pack the weights of a model");
}

static kernels_status load_gpu_kernels(kernels_model* model) {
  const struct image_header* const image = model->image;
  struct gpu_model* const gpu = gpu_of(model);
  kernels_status status = KERNELS_OK;
  for (int64_t i = 0; i < image->binaries.count && status == KERNELS_OK; ++i) {
    const struct image_binary* const row = ROWS(model, struct image_binary, image->binaries) + i;
    status = open_module(&gpu->driver, ROWS(model, char, row->code), text_at(model, row->ptx), &gpu->modules[i]);
  }
  for (int64_t i = 0; i < image->functions.count && status == KERNELS_OK; ++i) {
    const struct image_function* const row = ROWS(model, struct image_function, image->functions) + i;
    status = find_kernel(&gpu->driver, gpu->modules[row->binary], text_at(model, row->symbol),
                         (int)row->most_shared_bytes, &gpu->functions[i]);
  }
  return status;
}

static kernels_status open_gpu_model(kernels_model* model, struct weights_reader* reader) {
  struct gpu_model* const gpu = (struct gpu_model*)calloc(1, sizeof *gpu);
  if ((model->own = gpu) == NULL) return refuse_host_memory();
  gpu->modules = (void**)zeroed_rows(model->image->binaries.count, sizeof *gpu->modules);
  gpu->functions = (void**)zeroed_rows(model->image->functions.count, sizeof *gpu->functions);
  if (gpu->modules == NULL || gpu->functions == NULL) return refuse_host_memory();
  if (open_driver(&gpu->driver, model->info.device) != KERNELS_OK) return KERNELS_FAILED;
  if (!import_entry_points(gpu)) return refuse_driver();
  kernels_status status = choose_context(gpu);
  if (status != KERNELS_OK) return status;

  void* const callers = enter_context(gpu);
  status = load_gpu_kernels(model);
  if (status == KERNELS_OK) status = load_gpu_weights(model, reader);
  leave_context(gpu, callers);
  return status;
}

static void close_gpu_model(kernels_model* model) {
  struct gpu_model* const gpu = gpu_of(model);
  if (gpu->context != NULL) {
    void* const callers = enter_context(gpu);
    if (model->weights != NULL) gpu->cuMemFree_v2((uintptr_t)model->weights);
    for (int64_t i = 0; i < model->image->binaries.count; ++i) {
      if (gpu->modules[i] != NULL) gpu->driver.cuModuleUnload(gpu->modules[i]);
    }
    leave_context(gpu, callers);
  }
  if (gpu->holds_primary_context) gpu->cuDevicePrimaryCtxRelease_v2(gpu->card);
  if (gpu->driver.library != NULL) dlclose(gpu->driver.library);
  free(gpu->modules);
  free(gpu->functions);
  free(gpu);
}

static kernels_status launch_on_gpu(const kernels_model* model, struct table launches, void* argument,
                                    const kernels_executor* executor) {
  const struct gpu_model* const gpu = gpu_of(model);
  kernels_status status = KERNELS_OK;
  for (int64_t i = 0; i < launches.count && status == KERNELS_OK; ++i) {
    const struct image_launch* const launch = ROWS(model, struct image_launch, launches) + i;
    status = launch_kernel(&gpu->driver, gpu->functions[launch->function], launch->grid, (unsigned)launch->threads,
                           (unsigned)launch->shared_bytes, argument, executor);
  }
  return status;
}
