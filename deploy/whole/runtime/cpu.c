/* clang-format off */
#include "deploy/launcher/cpu_code.c"
#include "deploy/whole/runtime/pool.c"
#include "deploy/whole/runtime/phases.c"
/* clang-format on */

/* ---- A model on the CPU ---- */

struct cpu_model {
  struct library* libraries;
  range_function** functions;
};

/* An inference walks through all the weights, which on small pages would miss the TLB every 4 KiB. */
static char* allocate_pages(size_t bytes) {
  const size_t huge_page = (size_t)2 << 20;
  void* memory = NULL;
  if (posix_memalign(&memory, bytes >= huge_page ? huge_page : (size_t)kPlaceAlignment, bytes) != 0) return NULL;
  if (bytes >= huge_page) madvise(memory, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  return (char*)memory;
}

static kernels_status refuse_cpu_memory(const kernels_model* model) {
  return fail(KERNELS_NO_MEMORY, "the model needs %.1f MB of memory, and %.1f MB for each session; free some",
              megabytes(model->info.weight_bytes), megabytes(model->info.session_bytes));
}

static kernels_status load_cpu_chunk(const kernels_model* model, struct weights_reader* reader, char* to,
                                     size_t bytes) {
  (void)model;
  return read_chunk(reader, to, bytes);
}

static kernels_status open_cpu_model(kernels_model* model, struct weights_reader* reader) {
  const struct image_header* const image = model->image;
  struct cpu_model* const own = (struct cpu_model*)calloc(1, sizeof *own);
  if ((model->own = own) == NULL) return refuse_host_memory();
  own->libraries = (struct library*)zeroed_rows(image->binaries.count, sizeof *own->libraries);
  own->functions = (range_function**)zeroed_rows(image->functions.count, sizeof *own->functions);
  if (own->libraries == NULL || own->functions == NULL) return refuse_host_memory();

  kernels_status status = require_isa(text_at(model, image->isa));
  for (int64_t i = 0; i < image->binaries.count && status == KERNELS_OK; ++i) {
    const struct table code = ROWS(model, struct image_binary, image->binaries)[i].code;
    status = open_library(&own->libraries[i], ROWS(model, char, code), (size_t)code.count, model->info.device);
  }
  for (int64_t i = 0; i < image->functions.count && status == KERNELS_OK; ++i) {
    const struct image_function* const row = ROWS(model, struct image_function, image->functions) + i;
    status = find_range_function(&own->libraries[row->binary], text_at(model, row->symbol), &own->functions[i]);
  }
  if (status != KERNELS_OK) return status;
  model->weights = allocate_pages(model->info.weight_bytes);
  return model->weights != NULL ? load_weights(model, reader, load_cpu_chunk, NULL) : refuse_cpu_memory(model);
}

static void close_cpu_model(kernels_model* model) {
  struct cpu_model* const own = (struct cpu_model*)model->own;
  for (int64_t i = 0; own->libraries != NULL && i < model->image->binaries.count; ++i) {
    close_library(&own->libraries[i]);
  }
  free(model->weights);
  free(own->libraries);
  free(own->functions);
  free(own);
}

static int usual_threads(const kernels_model* model) {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : (int)kMostThreads;
  return model->image->threads < cores ? (int)model->image->threads : cores;
}

static kernels_status open_cpu_session(kernels_session* session, int threads) {
  const kernels_model* const model = session->model;
  struct pool* const pool = (struct pool*)calloc(1, sizeof *pool);
  if ((session->own = pool) == NULL) return refuse_host_memory();
  const kernels_status status = open_pool(pool, threads != 0 ? threads : usual_threads(model));
  if (status != KERNELS_OK) return status;
  session->memory = allocate_pages(model->info.session_bytes);
  if (session->memory == NULL) return refuse_cpu_memory(model);
  memset(session->memory, 0, model->info.session_bytes); /* for the flags, and so that no run waits for a page */
  set_bases(session);
  return KERNELS_OK;
}

static void close_cpu_session(kernels_session* session) {
  close_pool((struct pool*)session->own);
  free(session->own);
  free(session->memory);
}

static kernels_status launch_on_cpu(const kernels_model* model, struct table launches, void* argument,
                                    const kernels_executor* executor) {
  const struct image_launch* const rows = ROWS(model, struct image_launch, launches);
  struct phases phases = {((const struct cpu_model*)model->own)->functions, rows, launches.count, argument, 0, 0};
  struct phases* const shared = &phases;
  if (launches.count == 0) return KERNELS_OK;
  run_items(run_phases, &shared, rows[launches.count - 1].grid[0], rows->is_brief ? NULL : executor);
  return KERNELS_OK;
}

/* The caller's parallel-for if there is one, and else the session's. */
static kernels_executor executor_on_cpu(const kernels_session* session, const kernels_executor* given) {
  struct pool* const pool = (struct pool*)session->own;
  const kernels_executor own = {sizeof own, NULL, pool->workers > 0 ? run_on_pool : NULL, pool};
  return given != NULL && given->parallel_for != NULL ? *given : own;
}

static kernels_status status_on_cpu(kernels_session* session, const kernels_executor* executor) {
  const kernels_status status = report_faults(session->model, (const int32_t*)(const void*)session->memory);
  (void)executor;
  if (status != KERNELS_OK) memset(session->memory, 0, session->model->fault_bytes);
  return status;
}

static kernels_status run_on_cpu(kernels_session* session, size_t signature, const kernels_executor* executor) {
  const kernels_executor chosen = executor_on_cpu(session, executor);
  make_calls(session->model, signature_at(session->model, signature)->calls, session->bases, &chosen);
  return status_on_cpu(session, executor);
}

static const struct target kCpuTarget = {open_cpu_model, close_cpu_model, open_cpu_session, close_cpu_session,
                                         run_on_cpu,     run_on_cpu,      status_on_cpu,    launch_on_cpu};
