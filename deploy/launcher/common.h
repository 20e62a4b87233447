/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this is C */
typedef enum kernels_status {
  KERNELS_OK = 0,
  KERNELS_BAD_ARGUMENT = 1, /* a name, size or pointer */
  KERNELS_NO_MEMORY = 4,
  KERNELS_FAILED = 5 /* the driver, the loader or the device */
} kernels_status;

typedef void kernels_range_body(void* work, int64_t begin, int64_t end);

typedef struct kernels_executor {
  size_t size;  /* not read */
  void* stream; /* CUDA: a CUstream or cudaStream_t */
  /* CPU: calls body(work, begin, end) on ranges that cover 0 to `items` once, from any threads, and then returns. */
  void (*parallel_for)(void* pool, int64_t items, kernels_range_body* body, void* work);
  void* pool;
} kernels_executor;
/* NOLINTEND(modernize-use-using, readability-identifier-naming) */
