/* ---- Calls ---- */

/* Writes the call's argument with its offsets turned into addresses. */
static void relocate(const kernels_model* model, const struct image_call* call, char* const* bases,
                     uint64_t argument[kMostArgumentWords]) {
  const struct image_relocation* const relocations = ROWS(model, struct image_relocation, call->relocations);
  memcpy(argument, ROWS(model, uint64_t, call->argument), (size_t)call->argument.count * sizeof *argument);
  for (int64_t i = 0; i < call->relocations.count; ++i) {
    argument[relocations[i].word] += (uintptr_t)bases[relocations[i].base];
  }
}

static kernels_status make_call(const kernels_model* model, const struct image_call* call, char* const* bases,
                                const kernels_executor* executor) {
  uint64_t argument[kMostArgumentWords];
  relocate(model, call, bases, argument);
  return model->target->launch(model, call->launches, argument, executor);
}

static kernels_status make_calls(const kernels_model* model, struct table calls, char* const* bases,
                                 const kernels_executor* executor) {
  kernels_status status = KERNELS_OK;
  for (int64_t i = 0; i < calls.count && status == KERNELS_OK; ++i) {
    status = make_call(model, ROWS(model, struct image_call, calls) + i, bases, executor);
  }
  return status;
}

/* The complaint of the first flag that is set, in a copy of the flags in the host's memory. */
static kernels_status report_faults(const kernels_model* model, const int32_t* flags) {
  const struct table complaints = model->image->complaints;
  for (int64_t i = 0; i < complaints.count; ++i) {
    if (flags[i] != 0) return fail(KERNELS_BAD_ARGUMENT, "%s", text_at(model, ROWS(model, int64_t, complaints)[i]));
  }
  return KERNELS_OK;
}
