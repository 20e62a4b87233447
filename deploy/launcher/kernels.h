/* Launchers for the int8 kernels of one model. They need only libc and, for a GPU, its driver.
 *
 *   kernels_load                       once
 *   kernels_find                       for each node
 *   kernels_launch(..., KERNELS_PACK)  once for each node's weights
 *   kernels_launch(..., KERNELS_RUN)   for each node of each inference
 *
 * Any thread may make any call at any time. The enums and structs have the values and layout of libqtune's.
 */
#ifndef KERNELS_LAUNCHERS_H
#define KERNELS_LAUNCHERS_H

#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this is C */
#ifdef __cplusplus
extern "C" {
#endif

#include "deploy/launcher/common.h"

/* One line on this thread's last failure, valid until its next. */
const char* kernels_last_error(void);

/* Every kernel, loaded. For a GPU they go into this thread's current context, which must outlive them. */
typedef struct kernels_module kernels_module;

kernels_status kernels_load(kernels_module** loaded);
void kernels_free(kernels_module* loaded);

/* One workload at any run-time sizes. It has a kernel for each size that was built, and picks the nearest. */
typedef struct kernels_launcher kernels_launcher;

/* `name` is a graph node's, or a task's key. The result is static. */
kernels_status kernels_find(const char* name, const kernels_launcher** launcher);

/* In elements. Dense has only `row`, and a convolution only `batch`. A row is a run of neighbours in memory. */
typedef struct kernels_strides {
  int64_t batch, head, row;
} kernels_strides;

/* An operand or a run-time size that has no member in kernels_operands, such as "row_scale". */
typedef struct kernels_named_operand {
  const char* name;
  const void* address;            /* in the device's memory; for a scalar or a size, of its value in the host's */
  const kernels_strides* strides; /* null: no gaps */
} kernels_named_operand;

/* Pointers are to the device's memory, but for the strides and `named`. What the workload does not name is never read.
 */
typedef struct kernels_operands {
  size_t size; /* not read */
  /* Dense has m, a convolution has batch, and batch_matmul has all five. The others stay 0. Packing reads none. */
  int64_t batch, heads, m, n, k;
  const void* a;
  const void* w; /* if it is constant, only packing reads it */
  const void* residual;
  void* out;
  void* packed;    /* aligned to 64 bytes; running only reads it */
  void* workspace; /* aligned to 64 bytes; one for each run in flight, and its contents never matter */
  const kernels_strides *a_strides, *w_strides, *residual_strides, *out_strides; /* null: no gaps */
  const float* a_scale;
  const void* a_zero; /* of a's type */
  const float* w_scale;
  const void* w_zero; /* of w's type */
  const int32_t* bias_i32;
  const float* bias_f32;
  int32_t w_scale_per_channel; /* else w_scale points to one for all */
  int32_t residual_zero, out_zero;
  float residual_scale, out_scale; /* out_scale and out_zero are for 8-bit outputs */
  float lo, hi;                    /* the clamp, in the output's own units */
  const kernels_named_operand* named;
  size_t named_count;
} kernels_operands;

/* What a launcher does at given sizes, and what it needs. */
typedef struct kernels_choice {
  const char* key;        /* of the task whose kernel runs these sizes */
  const char* schedule;   /* that kernel's template and knobs */
  size_t packed_bytes;    /* the same at any sizes; 0 if the weights are variable */
  size_t workspace_bytes; /* enough for these sizes and for all smaller ones */
} kernels_choice;

/* Reads only the sizes. This and kernels_launch refuse those that cannot be run exactly. */
kernels_status kernels_choose(const kernels_launcher* launcher, const kernels_operands* operands,
                              kernels_choice* choice);

typedef enum kernels_phase {
  KERNELS_PACK, /* reads w and w_zero, and writes `packed`; does nothing if the weights are variable */
  KERNELS_RUN
} kernels_phase;

/* Never allocates or synchronizes, so a CUDA graph can capture it. A null executor is the default stream, or the
 * calling thread. */
kernels_status kernels_launch(const kernels_module* loaded, const kernels_launcher* launcher, kernels_phase phase,
                              const kernels_operands* operands, const kernels_executor* executor);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

#endif
