/* ---- Operands: from a caller's to a kernel's argument ---- */

/* An axis that is broadcast, or that the operator lacks, has no stride whatever is given. */
static kernels_strides strides_or(const kernels_strides* given, const struct extent tight[3], const int64_t* sizes) {
  kernels_strides strides = {(int64_t)count_of(&tight[0], sizes), (int64_t)count_of(&tight[1], sizes),
                             (int64_t)count_of(&tight[2], sizes)};
  if (given == NULL) return strides;
  if (strides.batch != 0) strides.batch = given->batch;
  if (strides.head != 0) strides.head = given->head;
  strides.row = given->row;
  return strides;
}

static struct arguments arguments_of(const kernels_launcher* launcher, const struct kernel* kernel,
                                     const kernels_operands* from, const int64_t* sizes) {
  const uintptr_t packed = launcher->constant_weights ? (uintptr_t)from->packed + (uintptr_t)kernel->packed_offset
                                                      : (uintptr_t)from->workspace + scratch_bytes_of(kernel, sizes);
  const struct arguments arguments = {from->a,
                                      from->w,
                                      from->residual,
                                      from->out,
                                      (void*)packed,
                                      from->workspace,
                                      from->a_scale,
                                      from->a_zero,
                                      from->w_scale,
                                      from->w_zero,
                                      from->bias_i32,
                                      from->bias_f32,
                                      {sizes[kBatch], sizes[kHeads], sizes[kM], sizes[kN], sizes[kK]},
                                      strides_or(from->a_strides, launcher->a_strides, sizes),
                                      strides_or(from->w_strides, launcher->w_strides, sizes),
                                      strides_or(from->residual_strides, launcher->out_strides, sizes),
                                      strides_or(from->out_strides, launcher->out_strides, sizes),
                                      from->w_scale_per_channel != 0,
                                      from->residual_zero,
                                      from->out_zero,
                                      from->residual_scale,
                                      from->out_scale,
                                      from->lo,
                                      from->hi};
  return arguments;
}

static kernels_status check_pointers(const kernels_launcher* launcher, const struct kernel* kernel, kernels_phase phase,
                                     const kernels_operands* operands, const int64_t* sizes) {
  const struct element_bytes* const bytes = &launcher->operands;
  const int runs = phase == KERNELS_RUN;
  const struct {
    const char* name;
    const void* address;
    int is_used;
    size_t alignment;
  } pointers[] = {
      {"w", operands->w, !runs || !launcher->constant_weights, 1},
      {"w_zero", operands->w_zero, 1, bytes->w_zero},
      {"packed", operands->packed, launcher->constant_weights, kAlignment},
      {"workspace", operands->workspace, runs && workspace_bytes_of(launcher, kernel, sizes) > 0, kAlignment},
      {"a", operands->a, runs, 1},
      {"a_zero", operands->a_zero, runs, bytes->a_zero},
      {"a_scale", operands->a_scale, runs, bytes->scales},
      {"w_scale", operands->w_scale, runs, bytes->scales},
      {"bias_i32", operands->bias_i32, runs, bytes->bias_i32},
      {"bias_f32", operands->bias_f32, runs, bytes->bias_f32},
      {"residual", operands->residual, runs, bytes->residual},
      {"out", operands->out, runs, bytes->out},
  };
  for (int i = 0; i < COUNT(pointers); ++i) {
    if (!pointers[i].is_used || pointers[i].alignment == 0) continue;
    if (pointers[i].address == NULL) {
      return fail(KERNELS_BAD_ARGUMENT, "%s: the operand %s is null; give it", kernel->key, pointers[i].name);
    }
    if ((uintptr_t)pointers[i].address % pointers[i].alignment != 0) {
      return fail(KERNELS_BAD_ARGUMENT, "%s: the operand %s is misaligned; align it to %zu bytes", kernel->key,
                  pointers[i].name, pointers[i].alignment);
    }
  }
  return KERNELS_OK;
}

static kernels_status check_strides(const struct kernel* kernel, const kernels_operands* operands) {
  static const char* const kTensors[] = {"a", "w", "residual", "out"};
  const kernels_strides* const given[] = {operands->a_strides, operands->w_strides, operands->residual_strides,
                                          operands->out_strides};
  const uint64_t most = (uint64_t)1 << 32; /* so that no offset can pass 2^63 */
  for (int i = 0; i < COUNT(given); ++i) {
    const kernels_strides* const at = given[i];
    if (at == NULL || ((uint64_t)at->batch <= most && (uint64_t)at->head <= most && (uint64_t)at->row <= most))
      continue;
    return fail(KERNELS_BAD_ARGUMENT, "%s: %s_strides is out of range; give strides from 0 to 2^32", kernel->key,
                kTensors[i]);
  }
  return KERNELS_OK;
}

static kernels_status check_values(const kernels_launcher* launcher, const struct kernel* kernel,
                                   const kernels_operands* operands) {
  const struct {
    const char* name;
    double value;
    struct range range;
  } values[] = {{"out_zero", (double)operands->out_zero, launcher->out_zero},
                {"residual_zero", (double)operands->residual_zero, launcher->residual_zero},
                {"lo", (double)operands->lo, launcher->clamp},
                {"hi", (double)operands->hi, launcher->clamp}};
  for (int i = 0; i < COUNT(values); ++i) {
    const struct range range = values[i].range;
    if (range.least == range.most || (values[i].value >= range.least && values[i].value <= range.most)) continue;
    return fail(KERNELS_BAD_ARGUMENT, "%s: the operand %s is %g; give a value from %d to %d", kernel->key,
                values[i].name, values[i].value, range.least, range.most);
  }
  if (launcher->operands.out != 1 || operands->out_scale != 0) return KERNELS_OK;
  return fail(KERNELS_BAD_ARGUMENT, "%s: the operand out_scale is 0; set it", kernel->key);
}
