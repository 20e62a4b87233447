/* ---- Signatures: describing them, and finding one ---- */

static void describe_port(const kernels_model* model, const struct image_port* port, kernels_tensor* tensor) {
  tensor->name = text_at(model, port->name);
  tensor->type = text_at(model, port->type);
  tensor->rank = (size_t)port->shape.count;
  tensor->shape = ROWS(model, int64_t, port->shape);
  tensor->bytes = (size_t)port->bytes;
}

/* `tensors` has room for its ports. */
static void describe_signature(kernels_model* model, size_t index, kernels_tensor* tensors) {
  const struct image_signature* const row = signature_at(model, index);
  kernels_signature* const signature = &model->signatures[index];
  for (int64_t i = 0; i < row->ports.count; ++i) {
    describe_port(model, ROWS(model, struct image_port, row->ports) + i, &tensors[i]);
  }
  signature->size = sizeof *signature;
  signature->sizes = text_at(model, row->sizes);
  signature->input_count = (size_t)row->input_count;
  signature->output_count = (size_t)(row->ports.count - row->input_count);
  signature->inputs = tensors;
  signature->outputs = tensors + row->input_count;
  signature->launches = (size_t)row->launch_count;
  signature->arena_bytes = (size_t)row->arena_bytes;
  model->signature_list[index] = signature;
}

static kernels_status describe_model(kernels_model* model) {
  const struct image_header* const image = model->image;
  const int64_t count = image->signatures.count;
  const size_t ports = (size_t)signature_at(model, 0)->ports.count; /* the same in each */
  model->signatures = (kernels_signature*)zeroed_rows(count, sizeof *model->signatures);
  model->signature_list = (const kernels_signature**)zeroed_rows(count, sizeof *model->signature_list);
  model->tensors = (kernels_tensor*)zeroed_rows(count * (int64_t)ports, sizeof *model->tensors);
  if (model->signatures == NULL || model->signature_list == NULL || model->tensors == NULL) return refuse_host_memory();

  size_t copy_bytes = 0;
  for (size_t i = 0; i < (size_t)count; ++i) {
    kernels_tensor* const tensors = model->tensors + i * ports;
    const size_t arena_bytes = aligned(signature_at(model, i)->arena_bytes);
    size_t port_bytes = 0;
    describe_signature(model, i, tensors);
    for (size_t port = 0; port < ports; ++port) port_bytes += aligned((int64_t)tensors[port].bytes);
    if (port_bytes > copy_bytes) copy_bytes = port_bytes;
    if (arena_bytes > model->arena_bytes) model->arena_bytes = arena_bytes;
  }
  model->port_count = ports;
  model->fault_bytes = aligned((image->complaints.count + 1) * (int64_t)sizeof(int32_t));
  model->info.size = sizeof model->info;
  model->info.device = text_at(model, image->device);
  model->info.is_gpu = *text_at(model, image->isa) == '\0';
  model->info.weight_bytes = (size_t)image->weight_bytes;
  model->info.session_bytes = model->fault_bytes + model->arena_bytes + (model->info.is_gpu ? copy_bytes : 0);
  model->info.signature_count = (size_t)count;
  model->info.signatures = model->signature_list;
  return KERNELS_OK;
}

/* A part of a message. What does not fit is cut off, and the cut is marked. */
struct phrase {
  char text[440];
  size_t length;
};

__attribute__((format(printf, 2, 3))) static void append(struct phrase* phrase, const char* format, ...) {
  const size_t room = sizeof phrase->text - phrase->length;
  va_list values;
  va_start(values, format);
  const size_t wanted = (size_t)vsnprintf(phrase->text + phrase->length, room, format, values);
  va_end(values);
  phrase->length += wanted < room ? wanted : room - 1;
  if (wanted >= room) memcpy(phrase->text + phrase->length - 3, "...", 3);
}

/* `asked` begins the message. */
static kernels_status refuse_sizes(const kernels_model* model, const struct phrase* asked) {
  struct phrase built = {"", 0};
  for (size_t i = 0; i < model->info.signature_count; ++i) {
    append(&built, "%s'%s'", i == 0 ? "" : ", ", model->signatures[i].sizes);
  }
  return fail(KERNELS_BAD_ARGUMENT, "%s; the model was built for %s, so use one of those or build it again",
              asked->text, built.text);
}

static int has_word(const char* words, const char* word, size_t length) {
  while (*words != '\0') {
    const size_t own = strcspn(words, " ");
    if (own == length && memcmp(words, word, length) == 0) return 1;
    words += own + (words[own] == ' ');
  }
  return 0;
}

static int has_each_word(const char* words, const char* wanted) {
  while (*wanted != '\0') {
    const size_t length = strcspn(wanted, " ");
    if (length != 0 && !has_word(words, wanted, length)) return 0;
    wanted += length + (wanted[length] == ' ');
  }
  return 1;
}

static int takes_shapes(const kernels_signature* signature, const kernels_tensor* inputs) {
  for (size_t i = 0; i < signature->input_count; ++i) {
    const kernels_tensor* const own = &signature->inputs[i];
    if (own->rank != inputs[i].rank) return 0;
    if (own->rank != 0 && memcmp(own->shape, inputs[i].shape, own->rank * sizeof *own->shape) != 0) return 0;
  }
  return 1;
}

const kernels_model_info* kernels_model_describe(const kernels_model* model) {
  return model != NULL ? &model->info : NULL;
}

kernels_status kernels_model_find(const kernels_model* model, const char* sizes, const kernels_signature** signature) {
  if (signature != NULL) *signature = NULL;
  if (model == NULL || signature == NULL) return refuse_null(__func__);
  if (sizes == NULL) sizes = "";
  int matches = 0;
  for (size_t i = 0; i < model->info.signature_count; ++i) {
    if (has_each_word(model->signatures[i].sizes, sizes)) *signature = ++matches == 1 ? &model->signatures[i] : NULL;
  }
  if (matches == 1) return KERNELS_OK;
  struct phrase asked = {"", 0};
  append(&asked, "%s the sizes '%s'", matches == 0 ? "no signature has" : "several signatures have", sizes);
  return refuse_sizes(model, &asked);
}

kernels_status kernels_model_match(const kernels_model* model, const kernels_tensor* inputs, size_t input_count,
                                   const kernels_signature** signature) {
  if (signature != NULL) *signature = NULL;
  if (model == NULL || signature == NULL || (inputs == NULL && input_count != 0)) return refuse_null(__func__);
  if (input_count != model->signatures->input_count) {
    return fail(KERNELS_BAD_ARGUMENT, "the model has %zu inputs, and %zu were given; give each one's shape",
                model->signatures->input_count, input_count);
  }
  for (size_t i = 0; i < input_count; ++i) {
    if (inputs[i].rank != 0 && inputs[i].shape == NULL) return refuse_null(__func__);
  }
  for (size_t i = 0; i < model->info.signature_count; ++i) {
    if (!takes_shapes(&model->signatures[i], inputs)) continue;
    *signature = &model->signatures[i];
    return KERNELS_OK;
  }
  struct phrase asked = {"", 0};
  append(&asked, "no signature takes");
  for (size_t i = 0; i < input_count; ++i) {
    append(&asked, " %s=%s", model->signatures->inputs[i].name, inputs[i].rank == 0 ? "scalar" : "");
    for (size_t axis = 0; axis < inputs[i].rank; ++axis) {
      append(&asked, "%s%lld", axis == 0 ? "" : "x", (long long)inputs[i].shape[axis]);
    }
  }
  return refuse_sizes(model, &asked);
}
