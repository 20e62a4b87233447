// How rows of q, key and v reach shared memory, and how outputs leave. A block takes kTileM queries of one head.
//
// In shared memory a row is padded with zeros to whole 16-byte chunks, and rows lie an odd number of chunks apart. So
// the same chunk of any 8 consecutive rows lies in 8 different groups of banks, at every depth, and an address is a
// thread's base plus a constant.
#pragma once

#include "templates/cuda/reals.cuh"
#include "templates/softmax.inc"

namespace qtune {

constexpr int kRowBytes = kDepth * sizeof(QkvType);
constexpr int kRowChunks = (kRowBytes + 15) / 16;
static_assert(kPitch == 16 * (kRowChunks | 1));

/// A tensor's rows from one on.
struct Rows {
  const u8* first;
  s64 stride;  // in bytes
  s32 count;   // may be 0 or less

  __device__ bool is_aligned() const {
    return kRowBytes % 16 == 0 && (reinterpret_cast<u64>(first) | stride) % 16 == 0;
  }
};

/// The calling block's part of the work. The grid's x is [batch][heads][tile of queries], so blocks that run together
/// share their keys and values in L2.
class Block {
 public:
  __device__ explicit Block(const Arguments& arguments)
      : args(arguments), head(args, blockIdx.x / tiles(args)), first_query(blockIdx.x % tiles(args) * kTileM) {}

  __device__ s32 key_count() const { return args.n; }
  __device__ s32 query_count() const { return args.m - first_query; }  // from the block's first on

  __device__ Rows queries() const { return rows(args.q, args.q_stride, first_query, query_count()); }
  __device__ Rows keys(s32 first) const { return rows(args.key, args.key_stride, first, key_count() - first); }
  __device__ Rows values(s32 first) const { return rows(args.v, args.v_stride, first, key_count() - first); }

  /// Four neighbouring outputs from output_of(), or those of them that exist. `column` is a multiple of 4.
  __device__ void store_outputs(s32 query, s32 column, const Chunk& outputs) const {
    if (query >= query_count() || column >= kDepth) return;
    OutType* const to = head.row(args.out, args.out_stride, first_query + query) + column;
    if (kDepth % 4 != 0 || !is_aligned(to, 4 * sizeof(OutType))) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (column + i < kDepth) to[i] = math::cast<OutType>(outputs.word[i]);
      }
    } else if (sizeof(OutType) == 1) {
      store_global(to, low_bytes(outputs));
    } else {
      store_global(to, outputs);
    }
  }

  __device__ static u32 low_bytes(const Chunk& words) {
    return permute(permute(words.word[0], words.word[1], 0x40), permute(words.word[2], words.word[3], 0x40), 0x5410);
  }

  const Arguments& args;
  const Head head;
  const u32 first_query;

 private:
  __device__ static u32 tiles(const Arguments& args) { return (static_cast<u32>(args.m) + kTileM - 1) / kTileM; }

  __device__ Rows rows(const QkvType* tensor, const Strides& strides, u32 first, s32 count) const {
    return {reinterpret_cast<const u8*>(head.row(tensor, strides, first)), strides.row * s64{sizeof(QkvType)}, count};
  }
};

/// Copies kCount rows to shared memory in two halves, so that the loads are in flight while the block computes. Rows
/// that do not exist become zeros. Each thread moves the same chunk of one row in each sweep.
template <int kCount>
class RowLoader {
 public:
  __device__ explicit RowLoader(u32 to) : to_(to) {}

  /// ptxas would move a read-only load past the next barrier, to save registers. A coherent one stays where it is.
  __device__ void fetch(const Rows& rows) {
    rows_ = rows;
    const s32 count = rows.is_aligned() ? rows.count : 0;
    const u8* from = rows.first + own_row() * rows.stride + 16 * own_chunk();
#pragma unroll
    for (int sweep = 0; sweep < kSweeps; ++sweep, from += kSweepRows * rows.stride) {
      chunks_[sweep] = {};
      if (is_own(sweep) && own_row() < count - sweep * kSweepRows) chunks_[sweep] = load_coherent(from);
    }
  }

  __device__ void commit() const {
    if (!rows_.is_aligned()) return copy_words();
#pragma unroll
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      if (is_own(sweep))
        store_shared(to_ + (own_row() + sweep * kSweepRows) * kPitch + 16 * own_chunk(), chunks_[sweep]);
    }
  }

  /// Puts the fetched rows in the place of those that the block has been reading.
  __device__ void replace() const {
    __syncthreads();
    commit();
    __syncthreads();
  }

 private:
  static constexpr int kSweepRows = kThreads / kRowChunks;
  static constexpr int kSweeps = (kCount + kSweepRows - 1) / kSweepRows;

  __device__ static u32 own_chunk() { return threadIdx.x % kRowChunks; }

  /// Eight lanes store together. Rows of 2 or 4 chunks miss each other's banks if they lie that many rows apart.
  __device__ static s32 own_row() {
    const u32 row = threadIdx.x / kRowChunks;
    if (kRowChunks != 2 && kRowChunks != 4) return row;
    return row / 8 * 8 + row * kRowChunks % 8 + row % 8 * kRowChunks / 8;
  }

  __device__ static bool is_own(int sweep) {
    const int rows = kCount - sweep * kSweepRows < kSweepRows ? kCount - sweep * kSweepRows : kSweepRows;
    return rows * kRowChunks == kThreads || own_row() < rows;
  }

  /// The slow path, which is rolled up to stay small.
  __device__ void copy_words() const {
    using Element = Choose<kQuantized, u8, u32>;
    constexpr int kPerWord = 4 / sizeof(Element);
#pragma unroll 1
    for (u32 index = threadIdx.x; index < kCount * kRowChunks * 4; index += kThreads) {
      const s32 row = index / (kRowChunks * 4);
      const s32 column = index % (kRowChunks * 4) * kPerWord;
      const auto* const from = reinterpret_cast<const Element*>(rows_.first + row * rows_.stride) + column;
      u32 word = 0;
#pragma unroll
      for (int i = 0; i < kPerWord; ++i) {
        if (row < rows_.count && column + i < kDepth) word |= u32{__ldg(from + i)} << (8 * i);
      }
      store_shared(to_ + row * kPitch + column * sizeof(Element), word);
    }
  }

  u32 to_;
  Rows rows_;
  Chunk chunks_[kSweeps];
};

}  // namespace qtune
