/* ---- The image: all of an executable but its weights, as one block of little-endian words. ----
 *
 *   header --+-- binaries, and the functions in them
 *            +-- load steps: read a piece of the weights file, then make the calls that pack it
 *            +-- signatures --+-- inputs and outputs
 *                             +-- calls --+-- an argument, with an offset in the place of each pointer
 *                                         +-- relocations: which base to add to which of those offsets
 *                                         +-- launches, which all take that argument
 *
 * All was decided when the image was linked, so a runtime knows no operator and evaluates no formula. A member that is
 * said to be text is the offset in the image of a string that ends in a zero.
 */

/* NOLINTBEGIN: this is C */
enum { kImageVersion = 1, kWeightsVersion = 1 };

/* Of each buffer and each piece of the weights file. It is what cuMemAlloc gives. */
enum { kPlaceAlignment = 256, kMostArgumentWords = 128 };

/* The inputs follow kFirstPortBase, and then the outputs. */
enum base { kWeightsBase, kArenaBase, kFaultsBase, kFirstPortBase };

/* Rows of one type, at an offset in the image. */
struct table {
  int64_t offset, count;
};

struct image_binary {
  struct table code; /* bytes: a cubin or a shared object */
  int64_t ptx;       /* text */
};

struct image_function {
  int64_t binary;
  int64_t symbol; /* text */
  int64_t most_shared_bytes;
};

struct image_launch {
  int64_t function;
  int64_t grid[3]; /* on a GPU, of blocks; on a CPU, grid[0] work items */
  int64_t threads, shared_bytes;
  int64_t is_brief; /* on a CPU: one thread is done sooner than several could share it */
};

struct image_relocation {
  int64_t word, base;
};

struct image_call {
  int64_t key;           /* text */
  struct table argument; /* words */
  struct table relocations, launches;
};

struct image_load_step {
  int64_t offset, bytes; /* where the file's next bytes go, in the weights' memory */
  struct table calls;
};

struct image_port {
  int64_t name, type; /* texts */
  int64_t element_bytes, bytes;
  struct table shape;
};

/* Where a buffer lies, so that a checker can read it. */
struct image_place {
  int64_t base, offset, bytes;
};

struct image_signature {
  int64_t sizes; /* text */
  int64_t input_count, launch_count, arena_bytes;
  struct table ports; /* the inputs, and then the outputs */
  struct table calls, places;
};

/* The weights file is this, padded to kPlaceAlignment, and then the pieces of the load steps. */
struct weights_header {
  char magic[8]; /* "qtuneWGT" */
  int64_t version;
  uint64_t identity[2]; /* of its image */
  int64_t bytes;        /* of the pieces */
  uint64_t checksum;    /* likewise */
};

struct image_header {
  char magic[8]; /* "qtuneIMG" */
  int64_t version;
  uint64_t identity[2]; /* a hash of all the rest of the image */
  int64_t file_bytes;   /* as in the weights' header */
  uint64_t file_checksum;
  int64_t device, isa; /* texts; the second is empty for a GPU */
  int64_t threads;
  int64_t weight_bytes;
  struct table binaries, functions, load_steps, signatures;
  struct table complaints; /* texts: one for each 32-bit flag at kFaultsBase */
};
/* NOLINTEND */
