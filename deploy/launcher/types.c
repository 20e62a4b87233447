/* ---- Types. Tables follow, then the target's code, the launcher, and last the binaries. ---- */

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Woverlength-strings" /* a node's name may have any length */

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum { kBatch, kHeads, kM, kN, kK, kSizeCount };
enum { kPack = KERNELS_PACK, kRun = KERNELS_RUN };
enum { kAlignment = 64, kMostTiles = 5 };

/* The one argument of every kernel. */
struct arguments {
  const void *a, *w, *residual;
  void *out, *packed, *workspace;
  const void *a_scale, *a_zero, *w_scale, *w_zero, *bias_i32, *bias_f32;
  int64_t sizes[kSizeCount];
  kernels_strides a_stride, w_stride, residual_stride, out_stride;
  int32_t w_scale_stride, residual_zero, out_zero;
  float residual_scale, out_scale, lo, hi;
};

struct tiles {
  int size;
  int64_t tile, scale;
};

/* `factor` times ceil(sizes[size] * scale / tile) for each of `tiles`, which end at a tile of 0. */
struct extent {
  int64_t factor;
  struct tiles tiles[kMostTiles];
};

// clang-format off
#define FIXED(count) {count, {{0, 0, 0}}}
// clang-format on

struct limit {
  const char* what;
  struct extent count;
  int64_t most;
};

/* On a GPU, a grid of blocks. On a CPU, grid[0] work items. */
struct launch {
  int phase;
  int binary;
  const char* symbol;
  struct extent grid[3];
  unsigned threads, shared_bytes;
};

/* Rows of another table. */
struct rows {
  int begin, end;
};

struct kernel {
  const char *key, *schedule;
  int64_t sizes[kSizeCount]; /* that it was built for */
  int64_t packed_offset;     /* of its layout among the launcher's constant weights */
  struct extent packed_bytes, workspace_bytes;
  struct rows limits, launches;
};

/* The bytes of an element, or 0 for an operand that the workload does not name. */
struct element_bytes {
  size_t a_zero, w_zero, scales, bias_i32, bias_f32, residual, out;
};

/* Of an 8-bit type. Both are 0 for an operand that may hold anything. */
struct range {
  int least, most;
};

struct kernels_launcher {
  struct rows kernels;  /* by ascending sizes */
  struct rows sizes;    /* those of kBatch to kK that are given at run time */
  int constant_weights; /* else each run packs them, behind its workspace */
  size_t packed_bytes;
  struct element_bytes operands;
  struct range out_zero, residual_zero, clamp;
  struct extent a_strides[3], w_strides[3], out_strides[3]; /* without gaps: batch, head and row */
};

struct name {
  const char* text;
  int launcher;
};

/* A cubin or a shared object, as little-endian words. Both it and the PTX end in a zero. */
struct binary {
  const uint64_t* code;
  size_t code_bytes;
  const uint64_t* ptx;
};

static const struct binary* all_binaries(void);

static __thread char error_line[512];

__attribute__((format(printf, 2, 3))) static kernels_status fail(kernels_status status, const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(error_line, sizeof error_line, format, values);
  va_end(values);
  return status;
}

/* ISO C has no cast from an object's pointer to a function's. */
static int import_symbol(void* library, const char* symbol, void* function_pointer) {
  void* const address = dlsym(library, symbol);
  memcpy(function_pointer, &address, sizeof address);
  return address != NULL;
}
