/* ---- The launcher ---- */

static kernels_status run_launches(const kernels_module* loaded, const kernels_launcher* launcher,
                                   const struct kernel* kernel, kernels_phase phase, const kernels_operands* operands,
                                   const int64_t* sizes, const kernels_executor* executor) {
  struct arguments arguments = arguments_of(launcher, kernel, operands, sizes);
  kernels_status status = check_pointers(launcher, kernel, phase, operands, sizes);
  if (status == KERNELS_OK && phase == KERNELS_RUN) status = check_strides(kernel, operands);
  if (status == KERNELS_OK && phase == KERNELS_RUN) status = check_values(launcher, kernel, operands);
  for (int i = kernel->launches.begin; i < kernel->launches.end && status == KERNELS_OK; ++i) {
    int64_t grid[3];
    for (int axis = 0; axis < 3; ++axis) grid[axis] = (int64_t)count_of(&kLaunches[i].grid[axis], sizes);
    if (kLaunches[i].phase == (int)phase) status = call_function(loaded, i, grid, &arguments, executor);
  }
  return status;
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
  int64_t sizes[kSizeCount];
  const struct kernel* const kernel = pick_kernel(launcher, operands, sizes);
  if (kernel == NULL) return KERNELS_BAD_ARGUMENT;
  choice->key = kernel->key;
  choice->schedule = kernel->schedule;
  choice->packed_bytes = launcher->packed_bytes;
  choice->workspace_bytes = workspace_bytes_up_to(launcher, sizes);
  return KERNELS_OK;
}

kernels_status kernels_launch(const kernels_module* loaded, const kernels_launcher* launcher, kernels_phase phase,
                              const kernels_operands* operands, const kernels_executor* executor) {
  if (loaded == NULL || launcher == NULL || operands == NULL) return refuse_null(__func__);
  if (phase == KERNELS_RUN) {
    int64_t sizes[kSizeCount];
    const struct kernel* const kernel = pick_kernel(launcher, operands, sizes);
    if (kernel == NULL) return KERNELS_BAD_ARGUMENT;
    return run_launches(loaded, launcher, kernel, phase, operands, sizes, executor);
  }
  if (phase != KERNELS_PACK) return fail(KERNELS_BAD_ARGUMENT, "there is no such phase; use KERNELS_PACK or _RUN");
  if (!launcher->constant_weights) return KERNELS_OK;
  /* Any of the kernels may come to run, so each layout among them is packed. */
  kernels_status status = KERNELS_OK;
  for (int i = launcher->kernels.begin; i < launcher->kernels.end && status == KERNELS_OK; ++i) {
    status = run_launches(loaded, launcher, &kKernels[i], phase, operands, kKernels[i].sizes, executor);
  }
  return status;
}
