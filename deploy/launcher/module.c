/* ---- The functions of the header ---- */

static kernels_status run_launches(const kernels_module* loaded, struct call* call, kernels_phase phase,
                                   const kernels_operands* operands, const kernels_executor* executor) {
  const struct rows launches = call->kernel->launches[phase];
  kernels_status status = bind_operands(call, phase, operands);
  for (int i = launches.begin; i < launches.end && status == KERNELS_OK; ++i) {
    int64_t grid[3];
    for (int axis = 0; axis < 3; ++axis) grid[axis] = (int64_t)evaluate(call, kLaunches[i].grid[axis]);
    status = call_function(loaded, i, grid, call->argument, executor);
  }
  return status;
}

/* A smaller size may go to a kernel that needs more, such as one that splits K, so every kernel counts. */
static size_t workspace_bytes_up_to(const struct call* call) {
  const struct rows kernels = call->launcher->kernels;
  const int has_one_size = call->launcher->sizes.end == call->launcher->sizes.begin + 1;
  size_t most = 0;
  for (int i = kernels.begin; i < kernels.end; ++i) {
    struct call reach;
    begin_call(&reach, call->tables, call->launcher, i);
    memcpy(reach.sizes, call->sizes, sizeof reach.sizes);
    /* Along a single axis, no kernel runs past its successor's size. */
    if (has_one_size && i + 1 < kernels.end && reach.sizes[0] > kKernels[i + 1].sizes[0]) {
      reach.sizes[0] = kKernels[i + 1].sizes[0];
    }
    if (workspace_bytes_of(&reach) > most) most = workspace_bytes_of(&reach);
  }
  return most;
}

static kernels_status refuse_null(const char* function) {
  return fail(KERNELS_BAD_ARGUMENT, "%s was given a null pointer; check the calls before it", function);
}

const char* kernels_last_error(void) { return error_line; }

kernels_status kernels_load(kernels_module** loaded) {
  if (loaded == NULL) return refuse_null(__func__);
  *loaded = (kernels_module*)calloc(1, sizeof **loaded);
  if (*loaded == NULL) return fail(KERNELS_NO_MEMORY, "there is not enough memory; free some");
  kernels_status status = open_target(*loaded);
  for (int i = 0; i < kBinaryCount && status == KERNELS_OK; ++i) status = open_binary(*loaded, i);
  for (int i = 0; i < COUNT(kLaunches) && status == KERNELS_OK; ++i) status = open_function(*loaded, i);
  if (status == KERNELS_OK) return status;
  kernels_free(*loaded);
  *loaded = NULL;
  return status;
}

void kernels_free(kernels_module* loaded) {
  if (loaded != NULL) close_target(loaded);
  free(loaded);
}

kernels_status kernels_find(const char* name, const kernels_launcher** launcher) {
  if (launcher != NULL) *launcher = NULL;
  if (name == NULL || launcher == NULL) return refuse_null(__func__);
  int matches = 0;
  for (int i = 0; i < COUNT(kNames); ++i) {
    if (strcmp(kNames[i].text, name) == 0) *launcher = ++matches == 1 ? &kLaunchers[kNames[i].launcher] : NULL;
  }
  if (matches == 1) return KERNELS_OK;
  return fail(KERNELS_BAD_ARGUMENT, "'%.300s' names %s; give a key from manifest.json", name,
              matches == 0 ? "no node or task of this build" : "several workloads");
}

kernels_status kernels_choose(const kernels_launcher* launcher, const kernels_operands* operands,
                              kernels_choice* choice) {
  if (launcher == NULL || operands == NULL || choice == NULL) return refuse_null(__func__);
  struct call call;
  if (pick_kernel(&call, &kTables, launcher, operands) != KERNELS_OK) return KERNELS_BAD_ARGUMENT;
  choice->key = call.kernel->key;
  choice->schedule = call.kernel->schedule;
  choice->packed_bytes = ((size_t)launcher->packed_bytes + kAlignment - 1) / kAlignment * kAlignment;
  choice->workspace_bytes = workspace_bytes_up_to(&call);
  return KERNELS_OK;
}

kernels_status kernels_launch(const kernels_module* loaded, const kernels_launcher* launcher, kernels_phase phase,
                              const kernels_operands* operands, const kernels_executor* executor) {
  if (loaded == NULL || launcher == NULL || operands == NULL) return refuse_null(__func__);
  struct call call;
  if (phase == KERNELS_RUN) {
    if (pick_kernel(&call, &kTables, launcher, operands) != KERNELS_OK) return KERNELS_BAD_ARGUMENT;
    return run_launches(loaded, &call, phase, operands, executor);
  }
  if (phase != KERNELS_PACK) return fail(KERNELS_BAD_ARGUMENT, "there is no such phase; use KERNELS_PACK or _RUN");
  if (!launcher->constant_weights) return KERNELS_OK;
  /* Any of the kernels may come to run, so each layout among them is packed. */
  kernels_status status = KERNELS_OK;
  for (int i = launcher->kernels.begin; i < launcher->kernels.end && status == KERNELS_OK; ++i) {
    begin_call(&call, &kTables, launcher, i);
    status = run_launches(loaded, &call, phase, operands, executor);
  }
  return status;
}
