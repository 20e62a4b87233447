/* ---- Code for the CPU. Each binary is the very shared object that a tuner checks, loaded from memory. ---- */

typedef void range_function(const void* arguments, long long begin, long long end);

/* The loader knows a library by its path, so the file in that path stays open for as long as it is loaded. */
struct library {
  FILE* file;
  char path[32];
  void* handle;
};

static int host_runs(const char* isa) {
#ifdef __x86_64__
  /* Older compilers have no name for F16C, AVX-VNNI or AMX. */
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  const int f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx >> 29 & 1);
  const int avx_vnni = __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax >> 4 & 1);
  const int amx = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (edx >> 25 & 1);
  __builtin_cpu_init(); /* the caller may be a constructor */
  const int avx2 = f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const int avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                     __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (strcmp(isa, "avx2") == 0) return avx2;
  if (strcmp(isa, "avx_vnni") == 0) return avx2 && avx_vnni;
  if (strcmp(isa, "avx512") == 0) return avx512;
  if (strcmp(isa, "avx512_vnni") == 0) return avx512 && __builtin_cpu_supports("avx512vnni");
  /* Linux lets a process use the tile registers only once it has asked: ARCH_REQ_XCOMP_PERM, for their data. */
  if (strcmp(isa, "amx") == 0) return amx && host_runs("avx512_vnni") && syscall(SYS_arch_prctl, 0x1023L, 18L) == 0;
#endif
  return strcmp(isa, "portable") == 0;
}

static kernels_status require_isa(const char* isa) {
  if (host_runs(isa)) return KERNELS_OK;
  return fail(KERNELS_FAILED, "this CPU lacks %s; build again with a lower --max-isa", isa);
}

/* `library` starts as zeros, and must be closed even if this fails. */
static kernels_status open_library(struct library* library, const void* code, size_t bytes, const char* device) {
  const int descriptor = memfd_create("qtune-kernel", MFD_CLOEXEC);
  if (descriptor >= 0 && (library->file = fdopen(descriptor, "w")) == NULL) close(descriptor);
  if (library->file == NULL || fwrite(code, bytes, 1, library->file) != 1 || fflush(library->file) != 0) {
    return fail(errno == ENOMEM ? KERNELS_NO_MEMORY : KERNELS_FAILED,
                "cannot put a kernel in a file in memory (%s); check this process's limits", strerror(errno));
  }
  snprintf(library->path, sizeof library->path, "/proc/self/fd/%d", descriptor);
  library->handle = dlopen(library->path, RTLD_NOW | RTLD_LOCAL);
  if (library->handle != NULL) return KERNELS_OK;
  return fail(KERNELS_FAILED, "cannot load a kernel built for '%s' (%s); check that /proc is mounted", device,
              dlerror());
}

static kernels_status find_range_function(const struct library* library, const char* symbol,
                                          range_function** function) {
  if (import_symbol(library->handle, symbol, function)) return KERNELS_OK;
  return fail(KERNELS_FAILED, "a kernel is damaged (%s); build again", dlerror());
}

static void close_library(struct library* library) {
  if (library->handle != NULL) dlclose(library->handle);
  const int resident = library->handle != NULL && dlopen(library->path, RTLD_NOW | RTLD_NOLOAD) != NULL;
  if (library->file != NULL && !resident) fclose(library->file);
}

struct work {
  range_function* function;
  const void* arguments;
};

static void run_range(void* work, int64_t begin, int64_t end) {
  ((const struct work*)work)->function(((const struct work*)work)->arguments, begin, end);
}

static void run_items(range_function* function, const void* arguments, int64_t items,
                      const kernels_executor* executor) {
  struct work work = {function, arguments};
  if (executor == NULL || executor->parallel_for == NULL || items == 1) {
    run_range(&work, 0, items);
  } else {
    executor->parallel_for(executor->pool, items, run_range, &work);
  }
}
