#include "deploy/whole/runtime/cuda_model.c"

/* ---- A session on a GPU ----
 *
 * Each signature is one graph: a chain with a node for each launch. A node holds a copy of its argument, so when a
 * caller's pointers change, the few nodes that touch an input or an output get theirs anew. Launches that are already
 * queued keep the old ones.
 */

struct graph {
  void *definition, *executable;
  void** nodes;
  char** ports; /* the pointers that the nodes now hold */
  int is_bound; /* if not, an update failed midway */
};

struct gpu_session {
  struct graph* graphs; /* by signature */
  void* stream;
  char** host_ports;
  int32_t* flags; /* a copy */
};

static struct gpu_session* gpu_session_of(const kernels_session* session) { return (struct gpu_session*)session->own; }

static int touches_ports(const kernels_model* model, const struct image_call* call) {
  for (int64_t i = 0; i < call->relocations.count; ++i) {
    if (ROWS(model, struct image_relocation, call->relocations)[i].base >= kFirstPortBase) return 1;
  }
  return 0;
}

/* Adds the node at that position in the chain or, once the graph is executable, updates it. */
static int write_node(const struct gpu_model* gpu, struct graph* graph, int64_t position,
                      const struct image_launch* launch, void* argument) {
  const struct kernel_node node = {gpu->functions[launch->function],
                                   {(unsigned)launch->grid[0], (unsigned)launch->grid[1], (unsigned)launch->grid[2]},
                                   {(unsigned)launch->threads, 1, 1},
                                   (unsigned)launch->shared_bytes,
                                   &argument,
                                   NULL};
  void** const handle = &graph->nodes[position];
  if (graph->executable != NULL) return gpu->cuGraphExecKernelNodeSetParams(graph->executable, *handle, &node);
  return gpu->cuGraphAddKernelNode(handle, graph->definition, position > 0 ? handle - 1 : NULL, position > 0, &node);
}

/* Gives the signature's graph the ports that are among the session's bases. */
static int write_nodes(const kernels_session* session, size_t signature) {
  const kernels_model* const model = session->model;
  const struct table calls = signature_at(model, signature)->calls;
  struct graph* const graph = &gpu_session_of(session)->graphs[signature];
  int64_t position = 0;
  int result = 0;
  for (int64_t i = 0; i < calls.count && result == 0; ++i) {
    const struct image_call* const call = ROWS(model, struct image_call, calls) + i;
    if (graph->executable == NULL || touches_ports(model, call)) {
      const struct image_launch* const launches = ROWS(model, struct image_launch, call->launches);
      uint64_t argument[kMostArgumentWords];
      relocate(model, call, session->bases, argument);
      for (int64_t j = 0; j < call->launches.count && result == 0; ++j) {
        result = write_node(gpu_of(model), graph, position + j, &launches[j], argument);
      }
    }
    position += call->launches.count;
  }
  memcpy(graph->ports, session->bases + kFirstPortBase, model->port_count * sizeof *graph->ports);
  graph->is_bound = result == 0;
  return result;
}

/* Points the ports' bases at the session's own copies of them. */
static void use_copies(kernels_session* session, size_t signature) {
  const kernels_model* const model = session->model;
  const struct image_port* const ports = ROWS(model, struct image_port, signature_at(model, signature)->ports);
  char* next = session->bases[kArenaBase] + model->arena_bytes;
  for (size_t i = 0; i < model->port_count; ++i) {
    session->bases[kFirstPortBase + i] = next;
    next += aligned(ports[i].bytes);
  }
}

static kernels_status make_graph(kernels_session* session, size_t signature) {
  const struct gpu_model* const gpu = gpu_of(session->model);
  struct graph* const graph = &gpu_session_of(session)->graphs[signature];
  graph->nodes = (void**)zeroed_rows(signature_at(session->model, signature)->launch_count, sizeof *graph->nodes);
  graph->ports = (char**)zeroed_rows((int64_t)session->model->port_count, sizeof *graph->ports);
  if (graph->nodes == NULL || graph->ports == NULL) return refuse_host_memory();
  use_copies(session, signature);
  int result = gpu->cuGraphCreate(&graph->definition, 0);
  if (result == 0) result = write_nodes(session, signature);
  if (result == 0) result = gpu->cuGraphInstantiateWithFlags(&graph->executable, graph->definition, 0);
  /* Otherwise the first launch would allocate. */
  if (result == 0) result = gpu->cuGraphUpload(graph->executable, gpu_session_of(session)->stream);
  return check_result(&gpu->driver, result, "make the graph of a model");
}

static int clear_flags(const kernels_session* session, void* stream) {
  const struct gpu_model* const gpu = gpu_of(session->model);
  const int result = gpu->cuMemsetD8Async((uintptr_t)session->memory, 0, session->model->fault_bytes, stream);
  return result != 0 ? result : gpu->cuStreamSynchronize(stream);
}

static kernels_status open_gpu_session(kernels_session* session, int threads) {
  const kernels_model* const model = session->model;
  const struct gpu_model* const gpu = gpu_of(model);
  struct gpu_session* const own = (struct gpu_session*)calloc(1, sizeof *own);
  (void)threads;
  if ((session->own = own) == NULL) return refuse_host_memory();
  own->graphs = (struct graph*)calloc(model->info.signature_count, sizeof *own->graphs);
  own->host_ports = (char**)zeroed_rows((int64_t)model->port_count, sizeof *own->host_ports);
  own->flags = (int32_t*)malloc(model->fault_bytes);
  if (own->graphs == NULL || own->host_ports == NULL || own->flags == NULL) return refuse_host_memory();

  const char* const action = "make a session of a model";
  void* const callers = enter_context(gpu);
  kernels_status status = check_result(&gpu->driver, gpu->cuStreamCreate(&own->stream, kNonBlockingStream), action);
  if (status == KERNELS_OK) status = allocate_on_gpu(model, model->info.session_bytes, &session->memory);
  if (status == KERNELS_OK) set_bases(session);
  for (size_t i = 0; i < model->info.signature_count && status == KERNELS_OK; ++i) status = make_graph(session, i);
  if (status == KERNELS_OK) status = check_result(&gpu->driver, clear_flags(session, own->stream), action);
  leave_context(gpu, callers);
  return status;
}

static void close_gpu_session(kernels_session* session) {
  const struct gpu_model* const gpu = gpu_of(session->model);
  struct gpu_session* const own = gpu_session_of(session);
  void* const callers = enter_context(gpu);
  if (session->memory != NULL) gpu->cuMemFree_v2((uintptr_t)session->memory);
  for (size_t i = 0; own->graphs != NULL && i < session->model->info.signature_count; ++i) {
    const struct graph* const graph = &own->graphs[i];
    if (graph->executable != NULL) gpu->cuGraphExecDestroy(graph->executable);
    if (graph->definition != NULL) gpu->cuGraphDestroy(graph->definition);
    free(graph->nodes);
    free(graph->ports);
  }
  if (own->stream != NULL) gpu->cuStreamDestroy_v2(own->stream);
  leave_context(gpu, callers);
  free(own->graphs);
  free(own->host_ports);
  free(own->flags);
  free(own);
}

static kernels_status launch_graph(kernels_session* session, size_t signature, void* stream) {
  const struct gpu_model* const gpu = gpu_of(session->model);
  const struct graph* const graph = &gpu_session_of(session)->graphs[signature];
  const size_t port_bytes = session->model->port_count * sizeof *graph->ports;
  const int is_current = graph->is_bound && memcmp(graph->ports, session->bases + kFirstPortBase, port_bytes) == 0;
  int result = is_current ? 0 : write_nodes(session, signature);
  if (result == 0) result = gpu->cuGraphLaunch(graph->executable, stream);
  return check_result(&gpu->driver, result, "run a model");
}

/* A graph cannot be launched into a capture, so a caller who is making one gets the kernels themselves. */
static kernels_status run_on_gpu(kernels_session* session, size_t signature, const kernels_executor* executor) {
  const kernels_model* const model = session->model;
  const struct gpu_model* const gpu = gpu_of(model);
  void* const stream = executor != NULL ? executor->stream : NULL;
  void* const callers = enter_context(gpu);
  int is_capturing = 0;
  kernels_status status = check_result(&gpu->driver, gpu->cuStreamIsCapturing(stream, &is_capturing), "run a model");
  if (status == KERNELS_OK) {
    status = is_capturing ? make_calls(model, signature_at(model, signature)->calls, session->bases, executor)
                          : launch_graph(session, signature, stream);
  }
  leave_context(gpu, callers);
  return status;
}

static kernels_status finish_stream(kernels_session* session, void* stream) {
  const kernels_model* const model = session->model;
  const struct gpu_model* const gpu = gpu_of(model);
  int32_t* const flags = gpu_session_of(session)->flags;
  const size_t bytes = (size_t)model->image->complaints.count * sizeof *flags;
  int result = bytes == 0 ? 0 : gpu->cuMemcpyDtoHAsync_v2(flags, (uintptr_t)session->memory, bytes, stream);
  if (result == 0) result = gpu->cuStreamSynchronize(stream);
  if (result != 0) return check_result(&gpu->driver, result, "finish a run of a model");
  const kernels_status status = report_faults(model, flags);
  if (status != KERNELS_OK) clear_flags(session, stream);
  return status;
}

static kernels_status status_on_gpu(kernels_session* session, const kernels_executor* executor) {
  void* const callers = enter_context(gpu_of(session->model));
  const kernels_status status = finish_stream(session, executor != NULL ? executor->stream : NULL);
  leave_context(gpu_of(session->model), callers);
  return status;
}

/* Between the caller's tensors and the session's copies: the inputs go there, or the outputs come back. */
static kernels_status copy_ports(const kernels_session* session, size_t signature, int are_inputs, void* stream) {
  const kernels_model* const model = session->model;
  const struct gpu_model* const gpu = gpu_of(model);
  const struct image_signature* const row = signature_at(model, signature);
  const int64_t end = are_inputs ? row->input_count : row->ports.count;
  int result = 0;
  for (int64_t i = are_inputs ? 0 : row->input_count; i < end && result == 0; ++i) {
    const size_t bytes = (size_t)ROWS(model, struct image_port, row->ports)[i].bytes;
    const uintptr_t copy = (uintptr_t)session->bases[kFirstPortBase + i];
    char* const host = gpu_session_of(session)->host_ports[i];
    if (bytes == 0) continue;
    result = are_inputs ? gpu->cuMemcpyHtoDAsync_v2(copy, host, bytes, stream)
                        : gpu->cuMemcpyDtoHAsync_v2(host, copy, bytes, stream);
  }
  return check_result(&gpu->driver, result, are_inputs ? "copy the inputs of a model" : "copy the outputs of a model");
}

static kernels_status run_host_on_gpu(kernels_session* session, size_t signature, const kernels_executor* executor) {
  const struct gpu_model* const gpu = gpu_of(session->model);
  struct gpu_session* const own = gpu_session_of(session);
  void* const stream = executor != NULL ? executor->stream : own->stream;
  memcpy(own->host_ports, session->bases + kFirstPortBase, session->model->port_count * sizeof *own->host_ports);
  use_copies(session, signature);

  void* const callers = enter_context(gpu);
  kernels_status status = copy_ports(session, signature, 1, stream);
  if (status == KERNELS_OK) status = launch_graph(session, signature, stream);
  if (status == KERNELS_OK) status = copy_ports(session, signature, 0, stream);
  if (status == KERNELS_OK) {
    status = finish_stream(session, stream);
  } else {
    gpu->cuStreamSynchronize(stream); /* so that no copy touches the caller's memory after this returns */
  }
  leave_context(gpu, callers);
  return status;
}

static const struct target kGpuTarget = {open_gpu_model, close_gpu_model, open_gpu_session, close_gpu_session,
                                         run_on_gpu,     run_host_on_gpu, status_on_gpu,    launch_on_gpu};
