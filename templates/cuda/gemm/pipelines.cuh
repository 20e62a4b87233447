// A pipeline brings tiles into shared memory ahead of the math. The whole block calls `advance` once it has read all
// it needs of the current stage, with the number of tiles that are left, and gets the address of the stage that holds
// the next. Past the last tile it gets a stage of no meaning, which lets the main loop read ahead without a branch.
#pragma once

#include "templates/cuda/gemm/loaders.cuh"

namespace qtune {

/// The byte offset of the stage after the one at `stage`.
__device__ inline u32 next_stage(u32 stage) {
  if constexpr (kStages <= 2) return stage ^ ((kStages - 1) * kStageBytes);
  return stage == (kStages - 1) * kStageBytes ? 0 : stage + kStageBytes;
}

/// A thread's share of one operand's tile, on its way through registers.
template <class Loader>
class Registers {
 public:
  __device__ void fetch(Loader& loader) {
    if (Loader::any()) loader.fetch(*this);
    loader.next();
  }

  __device__ void store(const Loader& loader, u32 address) const {
    if (!Loader::any()) return;
#pragma unroll
    for (int i = 0; i < Loader::kChunks; ++i) {
      if (Loader::has(i)) store_shared(address + Loader::offset(i), loader.arrange(chunks_, i));
    }
  }

  template <int kBytes>
  __device__ void copy(int i, int byte, const u8* from, bool read) {
    copy_or<kBytes>(i, byte, from, read, 0);
  }
  template <int kBytes>
  __device__ void copy_or(int i, int byte, const u8* from, bool read, u32 word) {
    if (!Loader::has(i / (Loader::kFetched / Loader::kChunks))) return;
    u32* const to = &chunks_[i].word[byte / 4];
#pragma unroll
    for (int j = 0; j < kBytes / 4; ++j) to[j] = word;
    if (read) load_global<kBytes>(to, from);
  }
  __device__ void put(int i, const Chunk& chunk) { chunks_[i] = chunk; }

 private:
  Chunk chunks_[Loader::kFetched];
};

/// Moves a tile at once, whatever its alignment.
template <class Loader>
__device__ inline void move_tile(Loader& loader, u32 address) {
  if (loader.aligned()) {
    Registers<Loader> registers;
    registers.fetch(loader);
    return registers.store(loader, address);
  }
#pragma unroll
  for (int i = 0; i < Loader::kChunks && Loader::any(); ++i) {
    if (Loader::has(i)) store_shared(address + Loader::offset(i), loader.gather(i));
  }
  loader.next();
}

/// Before sm_80: the tile after the next waits in registers. Its loads are issued a whole tile of math before they
/// are needed. With one stage, a second barrier buys half the shared memory.
template <class ALoader, class WLoader>
class PrefetchPipeline {
 public:
  __device__ PrefetchPipeline(const ALoader& a, const WLoader& w, int /*tiles*/) : a_(a), w_(w) { fetch(); }

  __device__ u32 advance(int left) {
    if constexpr (kStages == 1) __syncthreads();
    stage_ = next_stage(stage_);
    const u32 address = shared_base() + stage_;
    a_registers_.store(a_, address);
    w_registers_.store(w_, address + kWeightsOffset);
    if (left > 1) fetch();
    __syncthreads();
    return address;
  }

 private:
  __device__ void fetch() {
    w_registers_.fetch(w_);  // first, as they come from farther away
    a_registers_.fetch(a_);
  }

  ALoader a_;
  WLoader w_;
  u32 stage_ = 0;
  Registers<ALoader> a_registers_;
  Registers<WLoader> w_registers_;
};

/// From sm_80 on: kStages - 1 tiles are in flight by cp.async, each in a group of its own.
template <class ALoader, class WLoader>
class AsyncPipeline {
 public:
  __device__ AsyncPipeline(const ALoader& a, const WLoader& w, int tiles) : a_(a), w_(w) {
#pragma unroll 1
    for (int i = 0; i < kStages - 1; ++i) fetch(i < tiles);
  }

  __device__ u32 advance(int left) {
    cp_async_wait<kStages - 2>();
    __syncthreads();  // the next tile has landed for all, and none still reads the stage that is filled now
    fetch(left >= kStages);
    return shared_base() + stage_;  // the oldest tile lies just after the newest
  }

 private:
  template <class Loader>
  struct Sink {
    u32 address;

    template <int kBytes>
    __device__ void copy(int i, int byte, const u8* from, bool read) const {
      if (Loader::has(i)) cp_async<kBytes>(address + Loader::offset(i) + byte, from, read);
    }
    /// cp.async fills only with zeros.
    template <int kBytes>
    __device__ void copy_or(int i, int byte, const u8* from, bool read, u32 word) const {
      if (!Loader::has(i)) return;
      const u32 to = address + Loader::offset(i) + byte;
      if (read) return cp_async<kBytes>(to, from, true);
      if constexpr (kBytes == 16) store_shared(to, Chunk{{word, word, word, word}});
      if constexpr (kBytes == 8) store_shared(to, word, word);
      if constexpr (kBytes == 4) store_shared(to, word);
    }
  };

  template <class Loader>
  __device__ static void start(Loader& loader, u32 address) {
    if constexpr (Loader::kCopies) {
      const Sink<Loader> sink{address};
      if (Loader::any()) loader.fetch(sink);
      loader.next();
    } else {
      move_tile(loader, address);
    }
  }

  /// Commits a group even when there is nothing left, so that a wait always counts the same number of them.
  __device__ void fetch(bool exists) {
    if (exists) {
      start(w_, shared_base() + stage_ + kWeightsOffset);
      start(a_, shared_base() + stage_);
    }
    cp_async_commit();
    stage_ = next_stage(stage_);
  }

  ALoader a_;
  WLoader w_;
  u32 stage_ = 0;
};

}  // namespace qtune
