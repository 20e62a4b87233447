/* ---- The weights' checksum. It finds damage, not forgery. ---- */

/* Four lanes, so that it keeps up with memory. Each step can be undone, so a change to one word always shows. */
struct checksum {
  uint64_t lanes[4];
};

static uint64_t mix(uint64_t state, uint64_t word) {
  const uint64_t product = (state ^ word) * 0x9e3779b97f4a7c15u + 1;
  return product << 29 | product >> 35;
}

/* `count` is a multiple of kPlaceAlignment. */
static void add_to_checksum(struct checksum* sum, const void* bytes, size_t count) {
  struct checksum state = *sum;
  for (size_t at = 0; at < count; at += sizeof state.lanes) {
    uint64_t words[4];
    memcpy(words, (const char*)bytes + at, sizeof words);
    for (int lane = 0; lane < 4; ++lane) state.lanes[lane] = mix(state.lanes[lane], words[lane]);
  }
  *sum = state;
}

static uint64_t value_of_checksum(const struct checksum* sum) {
  uint64_t value = 0;
  for (int lane = 0; lane < 4; ++lane) value = mix(value, sum->lanes[lane]);
  return value;
}
