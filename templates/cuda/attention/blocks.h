// What the descriptions of the two CUDA attention kernels share: a block's resources, and a guess at its time.
#pragma once

#include "runtime/cuda/limits.h"
#include "templates/attention.h"

namespace qtune::cuda {

inline constexpr int kChunkBytes = 16;

/// A row of q, key or v in shared memory, as rows.cuh lays it out.
inline std::int64_t row_chunks(const Attention& attention) {
  return ceil_div(attention.depth * bytes_of(attention.qkv), kChunkBytes);
}
inline std::int64_t row_pitch(const Attention& attention) { return kChunkBytes * (row_chunks(attention) | 1); }

/// What a config makes of each block.
struct AttentionBlock {
  int threads;
  std::int64_t tile_m;
  std::int64_t tile_n;
  std::int64_t shared_bytes;
  std::int64_t registers;     // of a thread; an estimate
  std::int64_t instructions;  // of a thread, at the tuned sizes; an estimate
  std::int64_t tiles;         // of keys or values that it waits for
};

/// The chunks that a thread has in flight while a tile is fetched.
std::int64_t fetched_chunks(const Attention& attention, int threads, std::int64_t rows);

/// The parts of a template that differ between the kernels.
struct AttentionKernel {
  std::string_view name;
  std::string_view path;
  std::vector<Knob> knobs;
  bool (*supports)(const Attention&, const Device&);
  Rejection (*reject)(const Attention&, const Device&, const Config&);  // besides what follows from its block
  AttentionBlock (*block)(const Attention&, const Device&, const Config&);
  void (*add_constants)(const Attention&, const Device&, const Config&, Constants&);
};

/// Its default is the config with the least estimated time. `kernel` must outlive it.
Template attention_template(const AttentionKernel& kernel);

}  // namespace qtune::cuda
