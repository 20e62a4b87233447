/* ---- A call on the CPU, as one parallel-for ----
 *
 * A kernel may have phases before its last, which pack its operands. A parallel-for of their own would fork and join
 * for microseconds of work. Instead the parallel-for is over the last phase, and each thread that arrives first helps
 * with the earlier ones. It waits only for items that another thread has claimed and is running, so the ranges may come
 * in any order, and from one thread or many.
 */

struct phases {
  range_function* const* functions; /* the model's */
  const struct image_launch* rows;
  int64_t count;
  const void* argument;
  int64_t claimed, finished; /* of the earlier phases' items, which are numbered through all of them */
};

/* Gives `past` once every item before that has been claimed. */
static int64_t claim_item(struct phases* phases, int64_t past) {
  int64_t item = __atomic_load_n(&phases->claimed, __ATOMIC_RELAXED);
  while (item < past) {
    if (__atomic_compare_exchange_n(&phases->claimed, &item, item + 1, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      return item;
  }
  return past;
}

static void run_phases(const void* state, long long begin, long long end) {
  struct phases* const phases = *(struct phases* const*)state;
  const struct image_launch* phase = phases->rows;
  for (int64_t first = 0; phase != phases->rows + phases->count - 1; first += phase->grid[0], ++phase) {
    const int64_t past = first + phase->grid[0];
    for (int64_t item = claim_item(phases, past); item != past; item = claim_item(phases, past)) {
      phases->functions[phase->function](phases->argument, item - first, item - first + 1);
      __atomic_fetch_add(&phases->finished, 1, __ATOMIC_RELEASE);
    }
    wait_until(&phases->finished, past);
  }
  phases->functions[phase->function](phases->argument, begin, end);
}
