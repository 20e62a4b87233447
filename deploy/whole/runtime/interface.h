/* NOLINTBEGIN(modernize-use-using, modernize-redundant-void-arg, readability-identifier-naming): this is C */

/* One line on this thread's last failure, valid until its next. */
const char* kernels_last_error(void);

/* The kernels and the packed weights. */
typedef struct kernels_model kernels_model;

/* An input or an output. Its elements lie in C order, without gaps. */
typedef struct kernels_tensor {
  const char* name;
  const char* type; /* as NumPy names it: "float32", "int64", "uint8", "bool" */
  size_t rank;
  const int64_t* shape;
  size_t bytes;
} kernels_tensor;

/* The model at one of the sets of sizes that it was built for. */
typedef struct kernels_signature {
  size_t size;
  const char* sizes; /* as in "batch=1 sequence=128" */
  size_t input_count, output_count;
  const kernels_tensor *inputs, *outputs; /* in the order of the model's file */
  size_t launches;                        /* in one inference: kernels on a GPU, and parallel-fors on a CPU */
  size_t arena_bytes;                     /* for all tensors between the inputs and the outputs */
} kernels_signature;

typedef struct kernels_model_info {
  size_t size;
  const char* device; /* that it was built for */
  int32_t is_gpu;
  size_t weight_bytes;  /* of the device's memory that the model holds */
  size_t session_bytes; /* and that each session does */
  size_t signature_count;
  const kernels_signature* const* signatures;
} kernels_model_info;

/* What these three give lives as long as the model. */
const kernels_model_info* kernels_model_describe(const kernels_model* model);

/* The one signature that has each word of `sizes`, as in "sequence=128". Null or "" finds a model's only one. */
kernels_status kernels_model_find(const kernels_model* model, const char* sizes, const kernels_signature** signature);

/* The signature whose inputs have these ranks and shapes. No other member of `inputs` is read. */
kernels_status kernels_model_match(const kernels_model* model, const kernels_tensor* inputs, size_t input_count,
                                   const kernels_signature** signature);

void kernels_model_free(kernels_model* model);

/* An arena that serves every signature. On a GPU it also has a graph for each, and on a CPU a pool of threads. */
typedef struct kernels_session kernels_session;

/* `threads` counts the calling one, and matters only on a CPU. 0 is as many as the build was for, or as this process
 * has cores if those are fewer. Give 1 if you bring a parallel-for. */
kernels_status kernels_session_create(const kernels_model* model, int32_t threads, kernels_session** session);
void kernels_session_free(kernels_session* session);

/* Takes a pointer to the device's memory for each input and output, aligned to its element. No output may overlap
 * another tensor. It never allocates or compiles. On a GPU it launches one graph and does not wait. A null executor is
 * the default stream, or the session's threads. */
kernels_status kernels_session_run(kernels_session* session, const kernels_signature* signature,
                                   const void* const* inputs, void* const* outputs, const kernels_executor* executor);

/* An index out of range, such as a token id, is KERNELS_BAD_ARGUMENT. On a CPU the run itself returns that. On a GPU
 * this does, once: it waits for the executor's stream, and tells of all runs since it was last called. */
kernels_status kernels_session_status(kernels_session* session, const kernels_executor* executor);

/* A run on the host's memory, and then the status. On a GPU, a null executor is a stream of the session's own. */
kernels_status kernels_session_run_host(kernels_session* session, const kernels_signature* signature,
                                        const void* const* inputs, void* const* outputs,
                                        const kernels_executor* executor);
/* NOLINTEND(modernize-use-using, modernize-redundant-void-arg, readability-identifier-naming) */
