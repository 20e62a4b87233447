/* ---- The CPU. Each binary is the very shared object that a tuner checks, loaded from memory. ---- */

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

typedef void range_function(const void* arguments, long long begin, long long end);

/* The loader knows a library by its path, so the file in that path stays open for as long as it is loaded. */
struct image {
  FILE* file;
  char path[32];
  void* library;
};

struct kernels_module {
  struct image images[kBinaryCount];
  range_function* functions[COUNT(kLaunches)];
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

static kernels_status open_target(kernels_module* loaded) {
  (void)loaded;
  if (host_runs(kIsa)) return KERNELS_OK;
  return fail(KERNELS_FAILED, "this CPU lacks %s; build again with a lower --max-isa", kIsa);
}

static kernels_status open_binary(kernels_module* loaded, int index) {
  const struct binary* const binary = &all_binaries()[index];
  struct image* const image = &loaded->images[index];
  const int descriptor = memfd_create("qtune-kernel", MFD_CLOEXEC);
  if (descriptor >= 0 && (image->file = fdopen(descriptor, "w")) == NULL) close(descriptor);
  if (image->file == NULL || fwrite(binary->code, binary->code_bytes, 1, image->file) != 1 ||
      fflush(image->file) != 0) {
    return fail(errno == ENOMEM ? KERNELS_NO_MEMORY : KERNELS_FAILED,
                "cannot put a kernel in a file in memory (%s); check this process's limits", strerror(errno));
  }
  snprintf(image->path, sizeof image->path, "/proc/self/fd/%d", descriptor);
  image->library = dlopen(image->path, RTLD_NOW | RTLD_LOCAL);
  if (image->library != NULL) return KERNELS_OK;
  return fail(KERNELS_FAILED, "cannot load a kernel built for '%s' (%s); check that /proc is mounted", kDevice,
              dlerror());
}

static kernels_status open_function(kernels_module* loaded, int index) {
  void* const library = loaded->images[kLaunches[index].binary].library;
  if (import_symbol(library, kLaunches[index].symbol, &loaded->functions[index])) return KERNELS_OK;
  return fail(KERNELS_FAILED, "a kernel is damaged (%s); build again", dlerror());
}

static void close_target(kernels_module* loaded) {
  for (struct image* image = loaded->images; image < loaded->images + kBinaryCount; ++image) {
    if (image->library != NULL) dlclose(image->library);
    const int resident = image->library != NULL && dlopen(image->path, RTLD_NOW | RTLD_NOLOAD) != NULL;
    if (image->file != NULL && !resident) fclose(image->file);
  }
}

struct work {
  range_function* function;
  const void* arguments;
};

static void run_range(void* work, int64_t begin, int64_t end) {
  ((const struct work*)work)->function(((const struct work*)work)->arguments, begin, end);
}

static kernels_status call_function(const kernels_module* loaded, int index, const int64_t grid[3], void* arguments,
                                    const kernels_executor* executor) {
  struct work work = {loaded->functions[index], arguments};
  if (executor == NULL || executor->parallel_for == NULL || grid[0] == 1) {
    run_range(&work, 0, grid[0]);
  } else {
    executor->parallel_for(executor->pool, grid[0], run_range, &work);
  }
  return KERNELS_OK;
}
