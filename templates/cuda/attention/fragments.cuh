// Attention's two 8-bit products on tensor cores, as one warp sees them.
//
//                 kTileN keys                 The block's warps divide a tile's scores kWarpsM x kWarpsN. In an 8 x 8
//            +----------+----------+          fragment of them, lane 4g + t holds query g and keys 2t and 2t + 1.
//            | kWarpM x |          |
//     kTileM |  kWarpN  |          |          Each warp multiplies its own steps by the values of its own keys. So it
//    queries +----------+----------+          has a part of the sum of each output of its queries.
//
// Steps never leave their lane. Of two neighbouring fragments a lane holds keys 2t, 2t + 1, 2t + 8 and 2t + 9, and
// these four bytes serve as its part of the second product's first operand: a sum may take its 16 keys in any order, if
// both operands agree. A transposing ldmatrix gives the lane the same four keys of columns 2g and 2g + 1 of v. One prmt
// then makes a fragment of the even columns, and one of the odd, whose sums are columns 4t to 4t + 3.
//
// A zero point's term is a further mma, with an operand that has the zero point in every byte:
//
//   sum((q - q_zero) (key - key_zero)) = sum(q key) - sum(q key_zero) - sum(q_zero key) + depth q_zero key_zero
//   sum(steps (v - v_zero))            = sum(steps v) - sum(steps v_zero)
#pragma once

#include "templates/cuda/attention/scores.cuh"

namespace qtune {

constexpr int kFragmentsM = kWarpM / 8;
/// The calling thread's place.
struct Lane {
  static constexpr int kQueries = kFragmentsM;

  __device__ static u32 warp_m() { return threadIdx.x / (32 * kWarpsN); }
  __device__ static u32 warp_n() { return threadIdx.x / 32 % kWarpsN; }
  __device__ static u32 t() { return threadIdx.x % 4; }

  __device__ static s32 query(int r) { return warp_m() * kWarpM + threadIdx.x % 32 / 4 + 8 * r; }
};

/// Its share of the scores of a tile in which each warp has kWarpKeys keys.
template <int kKeysOfWarp>
struct Share : Lane {
  static constexpr int kWarpKeys = kKeysOfWarp;
  static constexpr int kKeys = kWarpKeys / 4;
  static constexpr int kLoadKeys = kWarpKeys % 32 == 0 ? 32 : 16;  // that one ldmatrix covers

  __device__ static s32 first_key() { return warp_n() * kWarpKeys + 2 * t(); }
  __device__ static constexpr s32 keys_on(int i) { return i / 2 * 8 + i % 2; }

  /// The row of a tile of keys or values whose address the lane gives to ldmatrix.
  __device__ static u32 tile_row() { return warp_n() * kWarpKeys + threadIdx.x % kLoadKeys; }
};

__device__ inline u32 in_every_byte(s32 zero) { return static_cast<u8>(zero) * kOnes; }

/// `queries` and `keys` are tiles in shared memory.
template <class Own>
__device__ inline void multiply_keys(const Arguments& args, u32 queries, u32 keys, Scores<Own>& scores) {
  constexpr int kLoadFragments = Own::kLoadKeys / 8;
  u32 q[kFragmentsM][kRowChunks];
  u32 query_offsets[kFragmentsM];
#pragma unroll
  for (int m = 0; m < kFragmentsM; ++m) {
    u32 terms[2] = {};
#pragma unroll
    for (int chunk = 0; chunk < kRowChunks; ++chunk) {
      q[m][chunk] = load_shared_word(queries + Lane::query(m) * kPitch + 16 * chunk + 4 * Lane::t());
      if (kHasZeros) mma_m8n8k16<QkvType, QkvType>(terms, q[m][chunk], in_every_byte(args.key_zero));
    }
    query_offsets[m] = kHasZeros ? kDepth * args.q_zero * args.key_zero - terms[0] : 0;
  }

#pragma unroll
  for (int first = 0; first < Own::kWarpKeys; first += Own::kLoadKeys) {
    u32 sums[kFragmentsM][kLoadFragments][2] = {};
    u32 key_terms[kLoadFragments][2] = {};
#pragma unroll
    for (int chunk = 0; chunk < kRowChunks; ++chunk) {
      u32 key[kLoadFragments];
      ldmatrix<kLoadFragments>(key, keys + (Own::tile_row() + first) * kPitch + 16 * chunk);
#pragma unroll
      for (int n = 0; n < kLoadFragments; ++n) {
#pragma unroll
        for (int m = 0; m < kFragmentsM; ++m) mma_m8n8k16<QkvType, QkvType>(sums[m][n], q[m][chunk], key[n]);
        if (kHasZeros) mma_m8n8k16<QkvType, QkvType>(key_terms[n], in_every_byte(args.q_zero), key[n]);
      }
    }
#pragma unroll
    for (int m = 0; m < kFragmentsM; ++m) {
#pragma unroll
      for (int i = 0; i < 2 * kLoadFragments; ++i) {
        const u32 sum = sums[m][i / 2][i % 2] + query_offsets[m] - key_terms[i / 2][i % 2];
        scores.at(m, first / 4 + i) = math::real(sum);
      }
    }
  }
}

/// The second product's first operand: a word for each 16 keys.
template <class Own>
struct Steps {
  __device__ Steps(const Arguments& args, Scores<Own>& weights, const f32 (&per_weight)[kFragmentsM]) {
#pragma unroll
    for (int m = 0; m < kFragmentsM; ++m) {
#pragma unroll
      for (int group = 0; group < Own::kWarpKeys / 16; ++group) {
        Chunk steps;
#pragma unroll
        for (int i = 0; i < 4; ++i) steps.word[i] = steps_of(weights.at(m, 4 * group + i), per_weight[m], args.p_zero);
        words[m][group] = Block::low_bytes(steps);
      }
    }
  }

  u32 words[kFragmentsM][Own::kWarpKeys / 16];
};

/// A warp's part of the second product.
class OutputSums {
 public:
  template <class Own>
  __device__ void add(const Arguments& args, const Steps<Own>& steps, u32 values) {
    constexpr int kLoadFragments = Own::kLoadKeys / 8;
#pragma unroll
    for (int first = 0; first < Own::kWarpKeys; first += Own::kLoadKeys) {
#pragma unroll
      for (int chunk = 0; chunk < kRowChunks; ++chunk) {
        u32 pairs[kLoadFragments];
        ldmatrix<kLoadFragments, true>(pairs, values + (Own::tile_row() + first) * kPitch + 16 * chunk);
#pragma unroll
        for (int i = 0; i < kLoadFragments; ++i) {
          const int parity = i % 2;
          const int group = first / 16 + i / 2;
          const u32 v = permute(pairs[i & 2], pairs[i | 1], parity == 0 ? 0x6420 : 0x7531);
#pragma unroll
          for (int m = 0; m < kFragmentsM; ++m) {
            mma_m8n8k16<u8, QkvType>(sums_[m][chunk][parity], steps.words[m][group], v);
            if (kHasZeros && chunk == 0 && parity == 0) {
              mma_m8n8k16<u8, QkvType>(zero_terms_[m], steps.words[m][group], in_every_byte(args.v_zero));
            }
          }
        }
      }
    }
  }

  /// Columns 4t to 4t + 3 of a chunk.
  __device__ Chunk columns(int m, int chunk) const {
    Chunk four;
#pragma unroll
    for (int i = 0; i < 4; ++i) four.word[i] = sums_[m][chunk][i % 2][i / 2] - zero_terms_[m][0];
    return four;
  }

 private:
  u32 sums_[kFragmentsM][kRowChunks][2][2] = {};  // of the even and the odd columns
  u32 zero_terms_[kFragmentsM][2] = {};
};

}  // namespace qtune
