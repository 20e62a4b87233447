/* ---- Sizes: which kernel runs them, and whether it can ---- */

/* A double, so that a count past 2^63 still compares as too many. It is exact within any limit. */
static double count_of(const struct extent* extent, const int64_t* sizes) {
  double count = (double)extent->factor;
  for (const struct tiles* at = extent->tiles; at < extent->tiles + kMostTiles && at->tile != 0; ++at) {
    const int64_t tiles = (sizes[at->size] * at->scale + at->tile - 1) / at->tile;
    count *= (double)tiles;
  }
  return count;
}

/* Nearness is the product of the ratios between sizes. A tie goes to the smaller kernel. */
static const struct kernel* nearest_to(const kernels_launcher* launcher, const int64_t* sizes) {
  const struct kernel* nearest = &kKernels[launcher->kernels.begin];
  double least = 0;
  for (const struct kernel* kernel = nearest; kernel < kKernels + launcher->kernels.end; ++kernel) {
    double larger = 1, smaller = 1;
    for (int i = launcher->sizes.begin; i < launcher->sizes.end; ++i) {
      larger *= (double)(sizes[i] > kernel->sizes[i] ? sizes[i] : kernel->sizes[i]);
      smaller *= (double)(sizes[i] > kernel->sizes[i] ? kernel->sizes[i] : sizes[i]);
    }
    if (kernel != nearest && larger / smaller >= least) continue;
    nearest = kernel;
    least = larger / smaller;
  }
  return nearest;
}

/* Fills in all five sizes. Null if they cannot be run. */
static const struct kernel* pick_kernel(const kernels_launcher* launcher, const kernels_operands* operands,
                                        int64_t* sizes) {
  static const char* const kSizeNames[kSizeCount] = {"batch", "heads", "m", "n", "k"};
  const int64_t given[kSizeCount] = {operands->batch, operands->heads, operands->m, operands->n, operands->k};
  const struct kernel* kernel = &kKernels[launcher->kernels.begin];
  for (int i = 0; i < kSizeCount; ++i) {
    const int at_run_time = i >= launcher->sizes.begin && i < launcher->sizes.end;
    sizes[i] = at_run_time ? given[i] : kernel->sizes[i];
    if (at_run_time ? given[i] >= 1 && given[i] <= INT32_MAX : given[i] == 0) continue;
    fail(KERNELS_BAD_ARGUMENT, "%s: the run-time size %s is %lld; %s", kernel->key, kSizeNames[i], (long long)given[i],
         at_run_time ? "give one from 1 to 2147483647" : "this operator has none such, so leave it 0");
    return NULL;
  }
  kernel = nearest_to(launcher, sizes);
  for (const struct limit* limit = kLimits + kernel->limits.begin; limit < kLimits + kernel->limits.end; ++limit) {
    const double count = count_of(&limit->count, sizes);
    if (count <= (double)limit->most) continue;
    fail(KERNELS_BAD_ARGUMENT, "%s: at these sizes there are %.0f %s, past the limit of %lld; run it in smaller parts",
         kernel->key, count, limit->what, (long long)limit->most);
    return NULL;
  }
  return kernel;
}

/* Where in the workspace variable weights are packed. */
static size_t scratch_bytes_of(const struct kernel* kernel, const int64_t* sizes) {
  return ((size_t)count_of(&kernel->workspace_bytes, sizes) + kAlignment - 1) / kAlignment * kAlignment;
}

static size_t workspace_bytes_of(const kernels_launcher* launcher, const struct kernel* kernel, const int64_t* sizes) {
  return scratch_bytes_of(kernel, sizes) +
         (launcher->constant_weights ? 0 : (size_t)count_of(&kernel->packed_bytes, sizes));
}

/* A smaller size may go to a kernel that needs more, such as one that splits K, so every kernel counts. */
static size_t workspace_bytes_up_to(const kernels_launcher* launcher, const int64_t* sizes) {
  const struct kernel* const end = kKernels + launcher->kernels.end;
  const int axis = launcher->sizes.begin;
  size_t most = 0;
  for (const struct kernel* kernel = kKernels + launcher->kernels.begin; kernel < end; ++kernel) {
    int64_t reach[kSizeCount];
    memcpy(reach, sizes, sizeof reach);
    /* Along a single axis, no kernel runs past its successor's size. */
    if (launcher->sizes.end == axis + 1 && kernel + 1 < end && reach[axis] > kernel[1].sizes[axis]) {
      reach[axis] = kernel[1].sizes[axis];
    }
    const size_t bytes = workspace_bytes_of(launcher, kernel, reach);
    if (bytes > most) most = bytes;
  }
  return most;
}
