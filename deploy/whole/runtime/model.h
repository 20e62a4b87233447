/* A whole model, from its inputs to its outputs. It needs only libc and, for a GPU, its driver.
 *
 *   kernels_model_load       once
 *   kernels_model_find       for each set of sizes: the inputs' and outputs' names, types and shapes
 *   kernels_session_create   for each thread that runs the model
 *   kernels_session_run      for each inference
 *
 * Any thread may use a model at any time. A session serves one thread at a time, and is freed before its model.
 * Null may be freed. The enums and structs have the values and layout of libqtune's.
 */
#ifndef KERNELS_MODEL_H
#define KERNELS_MODEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "deploy/launcher/common.h"
#include "deploy/whole/runtime/interface.h"

/* `weights` is the path of the .weights file that was written with this header. On a GPU the model goes into this
 * thread's current context, which must outlive it, or else into the primary context of the first card. */
kernels_status kernels_model_load(const char* weights, kernels_model** model);

#ifdef __cplusplus
}
#endif

#endif
