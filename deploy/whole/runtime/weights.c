/* ---- The weights file. It is read once, from start to end, and is never in memory as a whole. ---- */

/* The most that is read at a time. */
enum { kChunkBytes = 1 << 20 };

struct weights_reader {
  FILE* file;
  const char* path;
  struct checksum sum;
};

static kernels_status refuse_weights(const struct weights_reader* reader, const char* cause) {
  return fail(KERNELS_BAD_ARGUMENT, "the weights file '%.300s' %s; give the one that tune build wrote with this code",
              reader->path, cause);
}

static kernels_status read_bytes(struct weights_reader* reader, void* to, size_t bytes) {
  if (fread(to, 1, bytes, reader->file) == bytes) return KERNELS_OK;
  return refuse_weights(reader, ferror(reader->file) ? "cannot be read" : "is cut short");
}

static kernels_status read_weights_header(const kernels_model* model, struct weights_reader* reader) {
  char padded[kPlaceAlignment];
  struct weights_header header;
  if (read_bytes(reader, padded, sizeof padded) != KERNELS_OK) return KERNELS_BAD_ARGUMENT;
  memcpy(&header, padded, sizeof header);
  if (memcmp(header.magic, "qtuneWGT", sizeof header.magic) != 0) return refuse_weights(reader, "is of another kind");
  if (header.version != kWeightsVersion) return refuse_weights(reader, "is of another version");
  if (memcmp(header.identity, model->image->identity, sizeof header.identity) != 0) {
    return refuse_weights(reader, "is from another build");
  }
  int is_intact = header.bytes == model->image->file_bytes && header.checksum == model->image->file_checksum;
  for (size_t at = sizeof header; at < sizeof padded; ++at) is_intact = is_intact && padded[at] == 0;
  return is_intact ? KERNELS_OK : refuse_weights(reader, "is damaged");
}

/* Reads the file's next bytes into the host's memory. */
static kernels_status read_chunk(struct weights_reader* reader, void* to, size_t bytes) {
  if (read_bytes(reader, to, bytes) != KERNELS_OK) return KERNELS_BAD_ARGUMENT;
  add_to_checksum(&reader->sum, to, bytes);
  return KERNELS_OK;
}

/* Reads the file's next bytes, at most kChunkBytes, into the device's memory. */
typedef kernels_status chunk_loader(const kernels_model* model, struct weights_reader* reader, char* to, size_t bytes);

/* No address in a packing kernel depends on a weight, so damaged ones can do no harm before the checksum is known. */
static kernels_status load_weights(const kernels_model* model, struct weights_reader* reader, chunk_loader* load_chunk,
                                   const kernels_executor* executor) {
  const struct image_load_step* const steps = ROWS(model, struct image_load_step, model->image->load_steps);
  kernels_status status = KERNELS_OK;
  for (int64_t i = 0; i < model->image->load_steps.count && status == KERNELS_OK; ++i) {
    for (int64_t done = 0; done < steps[i].bytes && status == KERNELS_OK; done += kChunkBytes) {
      const int64_t bytes = steps[i].bytes - done < kChunkBytes ? steps[i].bytes - done : (int64_t)kChunkBytes;
      status = load_chunk(model, reader, model->weights + steps[i].offset + done, (size_t)bytes);
    }
    if (status == KERNELS_OK) status = make_calls(model, steps[i].calls, &model->weights, executor);
  }
  if (status != KERNELS_OK) return status;
  const int is_intact = value_of_checksum(&reader->sum) == model->image->file_checksum && fgetc(reader->file) == EOF;
  return is_intact ? KERNELS_OK : refuse_weights(reader, "is damaged");
}
