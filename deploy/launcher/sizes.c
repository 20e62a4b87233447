/* ---- Sizes: which kernel runs them, and whether it can ---- */

/* Towards zero. Past 2^53 a count is far beyond every limit, and its fraction does not matter. */
static double quotient_of(double dividend, double divisor) {
  const double exact = 9007199254740992.0;
  if (divisor == 0) return 0;
  if (dividend > exact || dividend < -exact || divisor > exact || divisor < -exact) return dividend / divisor;
  return (double)((int64_t)dividend / (int64_t)divisor);
}

static double evaluate_next(const struct term** next, const int64_t* sizes) {
  const struct term* const term = (*next)++;
  if (term->kind == kNumber) return (double)term->value;
  if (term->kind == kSize) return (double)sizes[term->value];
  const double left = evaluate_next(next, sizes);
  const double right = evaluate_next(next, sizes);
  switch (term->kind) {
    case kAdd: return left + right;
    case kSubtract: return left - right;
    case kMultiply: return left * right;
    case kDivide: return quotient_of(left, right);
    case kRemainder: return right == 0 ? 0 : left - right * quotient_of(left, right);
    case kCeilDivide: return quotient_of(left + right - 1, right);
    case kMin: return left < right ? left : right;
    default: return left < right ? right : left;
  }
}

/* A double, so that a count past 2^63 still compares as too many. It is exact within any limit. */
static double evaluate(const struct call* call, int formula) {
  const struct term* first = call->tables->terms + formula;
  return evaluate_next(&first, call->sizes);
}

/* Null if the caller gave none of that name. */
static const kernels_named_operand* find_named(const kernels_operands* given, const char* name) {
  for (size_t i = 0; given->named != NULL && i < given->named_count; ++i) {
    if (given->named[i].name != NULL && strcmp(given->named[i].name, name) == 0) return &given->named[i];
  }
  return NULL;
}

/* Where the caller keeps a size or a scalar. Null if it gave none. */
static const void* find_value(const kernels_operands* given, const char* name, int member) {
  if (member != kNamed) return (const char*)given + member;
  const kernels_named_operand* const named = find_named(given, name);
  return named != NULL ? named->address : NULL;
}

static int64_t given_size(const kernels_operands* given, const struct size* size) {
  int64_t value = 0;
  const void* const address = find_value(given, size->name, size->member);
  if (address != NULL) memcpy(&value, address, sizeof value);
  return value;
}

static kernels_status read_sizes(struct call* call, const kernels_operands* given) {
  const struct kernels_launcher* const launcher = call->launcher;
  for (int i = launcher->sizes.begin; i < launcher->sizes.end; ++i) {
    const struct size* const size = &call->tables->sizes[i];
    const int64_t value = call->sizes[i - launcher->sizes.begin] = given_size(given, size);
    if (value >= 1 && value <= size->value) continue;
    return fail(KERNELS_BAD_ARGUMENT, "%.300s: the run-time size %s is %lld; give one from 1 to %lld",
                call->kernel->key, size->name, (long long)value, (long long)size->value);
  }
  for (int i = launcher->fixed_sizes.begin; i < launcher->fixed_sizes.end; ++i) {
    const struct size* const size = &call->tables->sizes[i];
    const int64_t value = given_size(given, size);
    if (value == 0 || value == size->value) continue;
    return fail(KERNELS_BAD_ARGUMENT, "%.300s: %s is %lld, but is no run-time size of this operator; leave it 0",
                call->kernel->key, size->name, (long long)value);
  }
  return KERNELS_OK;
}

/* Nearness is the product of the ratios between sizes. A tie goes to the smaller kernel. */
static const struct kernel* nearest_kernel(const struct call* call) {
  const struct kernels_launcher* const launcher = call->launcher;
  const struct kernel* nearest = NULL;
  double least = 0;
  for (int row = launcher->kernels.begin; row < launcher->kernels.end; ++row) {
    const int64_t* const tuned = call->tables->kernels[row].sizes;
    double larger = 1, smaller = 1;
    for (int i = 0; i < launcher->sizes.end - launcher->sizes.begin; ++i) {
      larger *= (double)(call->sizes[i] > tuned[i] ? call->sizes[i] : tuned[i]);
      smaller *= (double)(call->sizes[i] > tuned[i] ? tuned[i] : call->sizes[i]);
    }
    if (nearest != NULL && larger / smaller >= least) continue;
    nearest = &call->tables->kernels[row];
    least = larger / smaller;
  }
  return nearest;
}

/* Begins a call with one kernel, at the sizes that it was tuned for. That is how weights are packed. */
static void begin_call(struct call* call, const struct tables* tables, const struct kernels_launcher* launcher,
                       int kernel) {
  call->tables = tables;
  call->launcher = launcher;
  call->kernel = &tables->kernels[kernel];
  memcpy(call->sizes, call->kernel->sizes, sizeof call->sizes);
}

/* Begins a call with the kernel that is nearest to the given sizes, unless it cannot run them exactly. */
static kernels_status pick_kernel(struct call* call, const struct tables* tables,
                                  const struct kernels_launcher* launcher, const kernels_operands* given) {
  begin_call(call, tables, launcher, launcher->kernels.begin);
  if (read_sizes(call, given) != KERNELS_OK) return KERNELS_BAD_ARGUMENT;
  call->kernel = nearest_kernel(call);
  for (int i = call->kernel->limits.begin; i < call->kernel->limits.end; ++i) {
    const struct limit* const limit = &tables->limits[i];
    const double count = evaluate(call, limit->count);
    if (count <= (double)limit->most) continue;
    return fail(KERNELS_BAD_ARGUMENT,
                "%.300s: at these sizes there are %.0f %s, past the limit of %lld; run it in smaller parts",
                call->kernel->key, count, limit->what, (long long)limit->most);
  }
  return KERNELS_OK;
}

/* Where in the workspace variable weights are packed. */
static size_t scratch_bytes_of(const struct call* call) {
  return ((size_t)evaluate(call, call->kernel->workspace_bytes) + kAlignment - 1) / kAlignment * kAlignment;
}

static size_t workspace_bytes_of(const struct call* call) {
  return scratch_bytes_of(call) +
         (call->launcher->constant_weights ? 0 : (size_t)evaluate(call, call->kernel->packed_bytes));
}
