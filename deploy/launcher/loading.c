/* ---- What a build has beside the launcher's tables: names and binaries ---- */

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Woverlength-strings" /* a node's name may have any length */

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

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

#include "deploy/launcher/symbols.c"
