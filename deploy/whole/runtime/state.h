/* ---- What a model and a session hold, and what each target does for them ---- */

/* NOLINTBEGIN: this is C */
struct weights_reader;

/* cpu.c and cuda.c each have one. A `close` follows even an `open` that failed. */
struct target {
  kernels_status (*open_model)(kernels_model* model, struct weights_reader* reader);
  void (*close_model)(kernels_model* model);
  kernels_status (*open_session)(kernels_session* session, int threads);
  void (*close_session)(kernels_session* session);

  /* These two find the ports' pointers in the session's bases. */
  kernels_status (*run)(kernels_session* session, size_t signature, const kernels_executor* executor);
  kernels_status (*run_host)(kernels_session* session, size_t signature, const kernels_executor* executor);
  kernels_status (*status)(kernels_session* session, const kernels_executor* executor);

  /* All that one call launches. */
  kernels_status (*launch)(const kernels_model* model, struct table launches, void* argument,
                           const kernels_executor* executor);
};

struct kernels_model {
  const struct image_header* image;
  const struct target* target;
  void* own;     /* the target's */
  char* weights; /* in the device's memory */

  kernels_model_info info;
  kernels_signature* signatures;
  const kernels_signature** signature_list;
  kernels_tensor* tensors;

  /* A session's memory is [faults][arena][on a GPU, copies of the ports of a run on the host's memory]. */
  size_t fault_bytes, arena_bytes;
  size_t port_count;
};

struct kernels_session {
  const kernels_model* model;
  void* own;    /* the target's */
  char* memory; /* the device's */
  char** bases; /* by enum base */
};

#define ROWS(model, type, table) ((const type*)(const void*)((const char*)(model)->image + (table).offset))

static const char* text_at(const kernels_model* model, int64_t offset) { return (const char*)model->image + offset; }

static const struct image_signature* signature_at(const kernels_model* model, size_t index) {
  return ROWS(model, struct image_signature, model->image->signatures) + index;
}

static size_t aligned(int64_t bytes) {
  return ((size_t)bytes + kPlaceAlignment - 1) / kPlaceAlignment * kPlaceAlignment;
}

static double megabytes(size_t bytes) { return (double)bytes / 1e6; }

static kernels_status refuse_host_memory(void) {
  return fail(KERNELS_NO_MEMORY, "there is not enough memory; free some");
}

static kernels_status refuse_null(const char* function) {
  return fail(KERNELS_BAD_ARGUMENT, "%s was given a null pointer; check the calls before it", function);
}

/* Never null for want of rows. */
static void* zeroed_rows(int64_t count, size_t row_bytes) { return calloc((size_t)count + 1, row_bytes); }
/* NOLINTEND */
