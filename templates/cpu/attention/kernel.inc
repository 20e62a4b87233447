// attention on the CPU. lines.inc has the vocabulary, and attention.cpp gives the constants.
//
// The scores of up to kBlockN keys stay on the stack. A longer row goes block by block, and its scores are computed
// again for each thing that needs all of them first: the greatest score, and with 8 bits the sum of the weights.
#pragma once

#include "templates/cpu/attention/operands.inc"

namespace qtune {

constexpr int kWeighedAtOnce = kLanes == 16 ? 8 : 4;  // as the registers allow
static_assert(kBlockN <= WeightSum::kMostTerms && kBlockN % kLanes == 0 && kWeighedAtOnce % kGroup == 0);

/// What the formula sees: the scores of a vector of queries and kCount keys. A mask with rows takes a square of them.
struct Scores {
  static constexpr int kCount = kMasksHaveRows ? kLanes : 1;
  static constexpr bool kOnlyReads = false;

  struct Mask {
    Real operator[](int i) const { return cast<Real>(keys[i]); }
    Bits keys[kCount];
  };

  QTUNE_ALWAYS_INLINE Mask read(const f32* tensor, const Strides& strides) const {
    Mask mask;
    read_into(mask.keys, tensor + first_key, strides);
    return mask;
  }

  QTUNE_ALWAYS_INLINE void read_into(Bits (&keys)[1], const f32* tensor, const Strides& strides) const {
    keys[0] = splat(load<u32>(tile.head.row(tensor, strides, 0)));
  }

  QTUNE_ALWAYS_INLINE void read_into(Square& square, const f32* tensor, const Strides& strides) const {
    QTUNE_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      const f32* const row = tile.row(tensor, strides, v * kLanes + i);
      square[i] = keys_left >= kLanes ? load<Bits>(row) : load_last(row, keys_left);
    }
    transpose(square);
  }

  __attribute__((noinline)) static Bits load_last(const f32* row, s64 count) {
    Bits vector{};
    for (int i = 0; i < kLanes; ++i) vector[i] = load<u32>(row + min(i, count - 1));
    return vector;
  }

  const QueryTile& tile;
  int v;
  s64 first_key;
  s64 keys_left;
  Real reals[kCount];
};

/// One tile of queries against all keys of its head.
class TileAttention {
 public:
  TileAttention(const Arguments& args, const KeysAndValues& head, const QueryTile& tile)
      : args_(args), head_(head), tile_(tile), queries_(args, tile) {
    for (int v = 0; v < kVectors; ++v) {
      greatest_[v] = splat(kLeastGreatest);
      weight_sums_[v] = Vector<u64>{};
      step_sums_[v] = Bits{};
    }
  }

  void run() {
    const bool is_kept = args_.n <= kBlockN;
    for_each_block([&] { score(); });
    if constexpr (kQuantized) {
      for_each_block([&] {
        if (!is_kept) score();
        weigh<true>();
      });
    }
    for_each_block([&] {
      if (!is_kept) score();
      if (!is_kept || !kQuantized) weigh<!kQuantized>();
      if constexpr (kQuantized) quantize();
      mix_values();
    });
    finish();
  }

 private:
  template <class Pass>
  void for_each_block(Pass pass) {
    for (first_key_ = 0; first_key_ < args_.n; first_key_ += kBlockN) {
      keys_ = min(kBlockN, args_.n - first_key_);
      pass();
    }
  }

  __attribute__((noinline)) void score() {
    const auto offset = [this](s64 key, int v) {
      return kQuantized ? queries_.offsets[v] + head_.key_offset(first_key_ + key) : Bits{};
    };
    multiply<kTileN, Unsigned::words>(head_.keys(first_key_), queries_.lines, kDepthSteps, 0, keys_, offset, block_);
    apply_formula();
  }

  __attribute__((noinline)) void apply_formula() {
    const FormulaStep formula(args_);
    const QueryTile tile = tile_;
    const Real scale = splat(args_.scale);
    const s64 first_key = first_key_;
    const s64 keys = keys_;
    Real greatest[kVectors];
    for (int v = 0; v < kVectors; ++v) greatest[v] = greatest_[v];
    for (s64 key = 0; key < keys; key += Scores::kCount) {
      for_each_query_vector([&](int v) __attribute__((always_inline)) {
        Scores scores{tile, v, first_key + key, keys - key};
        QTUNE_UNROLL
        for (int i = 0; i < Scores::kCount; ++i) {
          const Bits sum = block_[i == 0 ? key : min(key + i, keys - 1)][v];
          scores.reals[i] = (kQuantized ? math::real(cast<Whole>(sum)) : cast<Real>(sum)) * scale;
        }
        formula.apply(scores);
        QTUNE_UNROLL
        for (int i = 0; i < Scores::kCount; ++i) {
          block_[key + i][v] = cast<Bits>(scores.reals[i]);
          greatest[v] = greater_of(greatest[v], scores.reals[i]);
        }
      });
    }
    for (int v = 0; v < kVectors; ++v) greatest_[v] = greatest[v];
  }

  /// A square of scores is work enough for one turn of a loop.
  template <class Body>
  QTUNE_ALWAYS_INLINE static void for_each_query_vector(Body body) {
    if constexpr (kMasksHaveRows) {
#pragma GCC unroll 1
      for (int v = 0; v < kVectors; ++v) body(v);
    } else {
      repeat<kVectors>(body);
    }
  }

  /// Keys that only fill up the last turn weigh 0.
  template <bool kSums>
  __attribute__((noinline)) void weigh() {
    const s64 keys = ceil_div(keys_, kWeighedAtOnce) * kWeighedAtOnce;
    for (int v = 0; v < kVectors; ++v) {
      for (s64 key = keys_; key < keys; ++key) block_[key][v] = cast<Bits>(-math::infinity());
      const Real greatest = greatest_[v];
      WeightSum sum;
      for (s64 first = 0; first < keys; first += kWeighedAtOnce) {
        Real reals[kWeighedAtOnce];
        QTUNE_UNROLL
        for (int i = 0; i < kWeighedAtOnce; ++i) reals[i] = cast<Real>(block_[first + i][v]);
        weigh_scores(reals, greatest);
        QTUNE_UNROLL
        for (int i = 0; i < kWeighedAtOnce; ++i) {
          block_[first + i][v] = cast<Bits>(reals[i]);
          if (kSums) sum.add(reals[i]);
        }
      }
      if (!kSums) continue;
      weight_sums_[v] += __builtin_convertvector(sum.coarse(keys), Vector<u64>) << WeightSum::kCoarseShift;
      weight_sums_[v] += __builtin_convertvector(sum.fine(keys), Vector<u64>);
    }
  }

  Real sum_of_weights(int v) const { return __builtin_convertvector(weight_sums_[v], Real) * WeightSum::kFineUnit; }

  /// Each kGroup lines of weights become one line of steps.
  __attribute__((noinline)) void quantize() {
    const s64 groups = ceil_div(keys_, kGroup);
    const s32 p_zero = args_.p_zero;
    for (int v = 0; v < kVectors; ++v) {
      const Real per_weight = steps_per_weight(args_, sum_of_weights(v));
      Bits step_sum = step_sums_[v];
      for (s64 group = 0; group < groups; ++group) {
        Bits word = splat(kAboveSteps);  // cancels that of the first; those of the others are shifted out
        QTUNE_UNROLL
        for (int i = 0; i < kGroup; ++i) {
          word ^= steps_of(cast<Real>(block_[group * kGroup + i][v]), per_weight, p_zero) << (i * kFieldBits);
        }
        block_[group][v] = word;
        if (kSignedHaveZeros) dot(step_sum, word, splat(kOnes));
      }
      step_sums_[v] = step_sum;
    }
  }

  __attribute__((noinline)) void mix_values() {
    const auto so_far = [this, is_first = first_key_ == 0](s64 row, int v) {
      return is_first ? Bits{} : sums_[row][v];
    };
    multiply<kTileDepth, Unsigned::lines>(head_.values(first_key_), block_, ceil_div(keys_, kGroup), 0, kDepth, so_far,
                                          sums_);
  }

  __attribute__((noinline)) void finish() const {
    const s32 out_zero = args_.out_zero;
    for (int v = 0; v * kLanes < tile_.count; ++v) {
      const Real multiplier = output_multiplier(args_, sum_of_weights(v));
      const Bits offset = kSignedHaveZeros ? step_sums_[v] * static_cast<u32>(signed_zero(args_.v_zero)) : Bits{};
      store_outputs(args_, tile_, v, [&](int column) {
        const Bits sum = sums_[column][v];
        const Real real = kQuantized ? math::real(cast<Whole>(sum - offset)) : cast<Real>(sum);
        return output_of(real, tile_.head.for_column(args_, multiplier, column), out_zero);
      });
    }
  }

  const Arguments& args_;
  const KeysAndValues head_;
  const QueryTile tile_;
  s64 first_key_;  // of the block
  s64 keys_;       // in it
  Queries queries_;
  Real greatest_[kVectors];
  Vector<u64> weight_sums_[kVectors];
  Line step_sums_;
  Line sums_[kDepth];
  Line block_[kBlockN];
};

/// A work item is one of kSplits shares of a head's tiles. Each item has room in the workspace for a packed head, but a
/// call uses only that of its first item, which so stays in the cache.
extern "C" void qtune_attention(const Arguments* arguments, s64 begin, s64 end) {
  const Arguments& args = *arguments;
  KeysAndValues keys_and_values(args, static_cast<u8*>(args.workspace) + begin * KeysAndValues::bytes(args));
  const s64 tiles = (args.m + kTileM - 1) / kTileM;
  const auto first_tile = [&](s64 item) { return item / kSplits * tiles + item % kSplits * tiles / kSplits; };
  for (s64 tile = first_tile(begin); tile < first_tile(end); ++tile) {
    const Head head(args, tile / tiles);
    const s64 first_query = tile % tiles * kTileM;
    if (first_query == 0 || tile == first_tile(begin)) keys_and_values.pack(args, head);
    TileAttention(args, keys_and_values, {head, first_query, min(kTileM, args.m - first_query)}).run();
  }
}

}  // namespace qtune
