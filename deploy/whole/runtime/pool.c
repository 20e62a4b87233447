/* ---- A parallel-for, for callers who have none ----
 *
 * A model is a hundred launches in a row, many of them only microseconds long. So a worker spins for a while before it
 * sleeps, and the calling thread works too. That thread waits for items that were claimed and never for a worker, so
 * one that is asleep or has no core delays nothing.
 */

/* A worker sleeps after that many spins, which take some tenths of a millisecond. */
enum { kSpinsBeforeSleep = 1 << 13, kSpinsBeforeYield = 1 << 10, kWorkerStackBytes = 8 << 20, kCacheLineBytes = 64 };

struct pool {
  /* A thread reads these only while it holds a claim, and they change only while none is held. */
  kernels_range_body* body;
  void* work;
  int64_t items;
  int64_t unclaimed;
  char apart[kCacheLineBytes]; /* so that finishing does not disturb those who spin on `unclaimed` */
  int64_t finished;

  int threads; /* with the caller's */
  int workers; /* that were started */
  int sleepers, is_closing;
  pthread_t* handles;
  pthread_mutex_t lock;
  pthread_cond_t wake;
};

static void relax(int spins) {
  if (spins % kSpinsBeforeYield == kSpinsBeforeYield - 1) sched_yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

/* Other threads raise the count, and what they did before that is then seen here. */
static void wait_until(const int64_t* count, int64_t least) {
  for (int spins = 0; __atomic_load_n(count, __ATOMIC_ACQUIRE) < least; spins = (spins + 1) % kSpinsBeforeYield) {
    relax(spins);
  }
}

/* Claims shrink as the items run out: the first are long runs of neighbours, and the last even out the threads. */
static void take_items(struct pool* pool) {
  int64_t unclaimed = __atomic_load_n(&pool->unclaimed, __ATOMIC_RELAXED);
  while (unclaimed > 0) {
    const int64_t count = (unclaimed + 2 * pool->threads - 1) / (2 * pool->threads);
    if (!__atomic_compare_exchange_n(&pool->unclaimed, &unclaimed, unclaimed - count, 1, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED)) {
      continue;
    }
    const int64_t begin = pool->items - unclaimed;
    pool->body(pool->work, begin, begin + count);
    __atomic_fetch_add(&pool->finished, count, __ATOMIC_RELEASE);
    unclaimed = __atomic_load_n(&pool->unclaimed, __ATOMIC_RELAXED);
  }
}

static int has_items(const struct pool* pool) { return __atomic_load_n(&pool->unclaimed, __ATOMIC_SEQ_CST) > 0; }

/* Gives 0 when the pool closes. A sleeper is counted before it looks for items, and items are set before the sleepers
 * are counted, so one of the two threads sees the other. */
static int wait_for_items(struct pool* pool) {
  for (int spins = 0; spins < kSpinsBeforeSleep; ++spins) {
    if (has_items(pool)) return 1;
    relax(spins);
  }
  pthread_mutex_lock(&pool->lock);
  __atomic_fetch_add(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
  if (!pool->is_closing && !has_items(pool)) pthread_cond_wait(&pool->wake, &pool->lock);
  __atomic_fetch_sub(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
  const int is_open = !pool->is_closing;
  pthread_mutex_unlock(&pool->lock);
  return is_open;
}

static void* serve_pool(void* pool) {
  while (wait_for_items((struct pool*)pool)) take_items((struct pool*)pool);
  return NULL;
}

static void run_on_pool(void* state, int64_t items, kernels_range_body* body, void* work) {
  struct pool* const pool = (struct pool*)state;
  pool->body = body;
  pool->work = work;
  pool->items = items;
  __atomic_store_n(&pool->finished, 0, __ATOMIC_RELAXED);
  __atomic_store_n(&pool->unclaimed, items, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&pool->sleepers, __ATOMIC_SEQ_CST) > 0) {
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
  }
  take_items(pool);
  wait_until(&pool->finished, items);
}

/* `pool` starts as zeros, and must be closed even if this fails. */
static kernels_status open_pool(struct pool* pool, int threads) {
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->wake, NULL);
  pool->threads = threads;
  pool->handles = (pthread_t*)zeroed_rows(threads, sizeof *pool->handles);
  if (pool->handles == NULL) return refuse_host_memory();

  /* Workers inherit the mask, so the program's signals go to its own threads. */
  sigset_t all, before;
  pthread_attr_t attributes;
  int error = 0;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kWorkerStackBytes);
  while (pool->workers < threads - 1 && error == 0) {
    error = pthread_create(&pool->handles[pool->workers], &attributes, serve_pool, pool);
    if (error == 0) ++pool->workers;
  }
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (error == 0) return KERNELS_OK;
  return fail(KERNELS_FAILED, "cannot start %d threads (%s); ask for fewer", threads, strerror(error));
}

static void close_pool(struct pool* pool) {
  pthread_mutex_lock(&pool->lock);
  pool->is_closing = 1;
  pthread_cond_broadcast(&pool->wake);
  pthread_mutex_unlock(&pool->lock);
  for (int i = 0; i < pool->workers; ++i) pthread_join(pool->handles[i], NULL);
  pthread_cond_destroy(&pool->wake);
  pthread_mutex_destroy(&pool->lock);
  free(pool->handles);
}
