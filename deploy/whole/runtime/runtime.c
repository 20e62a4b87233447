/* clang-format off */
#include "deploy/launcher/errors.c"
#include "deploy/launcher/symbols.c"
#include "deploy/whole/runtime/state.h"
#include "deploy/whole/runtime/calls.c"
#include "deploy/whole/runtime/checksum.c"
#include "deploy/whole/runtime/weights.c"
#include "deploy/whole/runtime/signatures.c"
#include "deploy/whole/runtime/model.c"
/* clang-format on */

const char* kernels_last_error(void) { return error_line; }
