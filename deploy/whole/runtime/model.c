/* ---- Models and sessions, on any target ---- */

enum { kMostThreads = 1024 };

/* The image must outlive the model. `path` names the weights file in messages. */
static kernels_status open_model(const void* image, const struct target* target, FILE* weights, const char* path,
                                 kernels_model** opened) {
  struct weights_reader reader = {weights, path, {{0, 0, 0, 0}}};
  kernels_model* const model = (kernels_model*)calloc(1, sizeof *model);
  if (model == NULL) return refuse_host_memory();
  model->image = (const struct image_header*)image;
  model->target = target;
  kernels_status status = describe_model(model);
  if (status == KERNELS_OK) status = read_weights_header(model, &reader);
  if (status == KERNELS_OK) status = target->open_model(model, &reader);
  if (status == KERNELS_OK) {
    *opened = model;
  } else {
    kernels_model_free(model);
  }
  return status;
}

static kernels_status open_model_at(const void* image, const struct target* target, const char* path,
                                    kernels_model** opened) {
  FILE* const weights = fopen(path, "rbe");
  if (weights == NULL) {
    return fail(KERNELS_BAD_ARGUMENT, "cannot open the weights file '%.300s' (%s); give the one that tune build wrote",
                path, strerror(errno));
  }
  const kernels_status status = open_model(image, target, weights, path, opened);
  fclose(weights);
  return status;
}

void kernels_model_free(kernels_model* model) {
  if (model == NULL) return;
  if (model->own != NULL) model->target->close_model(model);
  free(model->signatures);
  free(model->signature_list);
  free(model->tensors);
  free(model);
}

/* A target calls this once it has the session's memory. */
static void set_bases(kernels_session* session) {
  session->bases[kWeightsBase] = session->model->weights;
  session->bases[kFaultsBase] = session->memory;
  session->bases[kArenaBase] = session->memory + session->model->fault_bytes;
}

kernels_status kernels_session_create(const kernels_model* model, int32_t threads, kernels_session** session) {
  if (session != NULL) *session = NULL;
  if (model == NULL || session == NULL) return refuse_null(__func__);
  if (threads < 0 || threads > kMostThreads) {
    return fail(KERNELS_BAD_ARGUMENT, "threads is %d; give 0 to %d", (int)threads, (int)kMostThreads);
  }
  kernels_session* const created = (kernels_session*)calloc(1, sizeof *created);
  if (created == NULL) return refuse_host_memory();
  created->model = model;
  created->bases = (char**)calloc(kFirstPortBase + model->port_count, sizeof *created->bases);
  const kernels_status status =
      created->bases != NULL ? model->target->open_session(created, threads) : refuse_host_memory();
  if (status == KERNELS_OK) {
    *session = created;
  } else {
    kernels_session_free(created);
  }
  return status;
}

void kernels_session_free(kernels_session* session) {
  if (session == NULL) return;
  if (session->own != NULL) session->model->target->close_session(session);
  free(session->bases);
  free(session);
}

/* Checks a caller's pointers, and puts them among the session's bases. */
static kernels_status bind_ports(kernels_session* session, const kernels_signature* signature,
                                 const void* const* inputs, void* const* outputs, size_t* index) {
  if (session == NULL || signature == NULL) return refuse_null("a run");
  const kernels_model* const model = session->model;
  *index = ((uintptr_t)signature - (uintptr_t)model->signatures) / sizeof *signature;
  if (*index >= model->info.signature_count) {
    return fail(KERNELS_BAD_ARGUMENT, "the signature is not of this session's model; give the very one that it gave");
  }
  if ((inputs == NULL && signature->input_count != 0) || outputs == NULL) return refuse_null("a run");

  const struct image_port* const ports = ROWS(model, struct image_port, signature_at(model, *index)->ports);
  for (size_t i = 0; i < model->port_count; ++i) {
    const int is_input = i < signature->input_count;
    const uintptr_t address = is_input ? (uintptr_t)inputs[i] : (uintptr_t)outputs[i - signature->input_count];
    if ((address == 0 && ports[i].bytes != 0) || address % (uintptr_t)ports[i].element_bytes != 0) {
      return fail(KERNELS_BAD_ARGUMENT, "the %s '%.200s' is %s; give %lld bytes that are aligned to %lld",
                  is_input ? "input" : "output", text_at(model, ports[i].name), address == 0 ? "null" : "misaligned",
                  (long long)ports[i].bytes, (long long)ports[i].element_bytes);
    }
    session->bases[kFirstPortBase + i] = (char*)address;
  }
  return KERNELS_OK;
}

kernels_status kernels_session_run(kernels_session* session, const kernels_signature* signature,
                                   const void* const* inputs, void* const* outputs, const kernels_executor* executor) {
  size_t index = 0;
  if (bind_ports(session, signature, inputs, outputs, &index) != KERNELS_OK) return KERNELS_BAD_ARGUMENT;
  return session->model->target->run(session, index, executor);
}

kernels_status kernels_session_run_host(kernels_session* session, const kernels_signature* signature,
                                        const void* const* inputs, void* const* outputs,
                                        const kernels_executor* executor) {
  size_t index = 0;
  if (bind_ports(session, signature, inputs, outputs, &index) != KERNELS_OK) return KERNELS_BAD_ARGUMENT;
  return session->model->target->run_host(session, index, executor);
}

kernels_status kernels_session_status(kernels_session* session, const kernels_executor* executor) {
  return session != NULL ? session->model->target->status(session, executor) : refuse_null(__func__);
}
