// How q, key and v reach the products, and how the outputs leave them.
//
// Keys are made unsigned, and queries and values signed. Flipping a byte's top bit does that, and moves its zero point
// by 128. The zero points then come off as offsets that the sums start from:
//
//   sum((q - q_zero) (key - key_zero)) = sum(q key) - key_zero sum(q) - q_zero sum(key - key_zero)
//   sum(steps (v - v_zero))            = sum(steps v) - v_zero sum(steps)
#pragma once

#include "templates/cpu/attention/products.inc"

namespace qtune {

constexpr bool kIsU8 = kSame<QkvType, u8>;
constexpr int kRowBytes = kDepth * sizeof(QkvType);
constexpr int kDepthSteps = ceil_div(kDepth, kGroup);
constexpr int kFieldBits = 32 / kGroup;
constexpr u32 kOnes = kGroup == 4 ? 0x01010101 : 0x00010001;

/// Whether signed queries and values can have a zero point.
constexpr bool kSignedHaveZeros = kHasZeros || kIsU8;

inline s32 signed_zero(s32 zero) { return (kHasZeros ? zero : 0) - (kIsU8 ? 128 : 0); }
inline s32 unsigned_zero(s32 zero) { return signed_zero(zero) + 128; }

/// A head's 8-bit keys and values, in the workspace. The keys are rounded up to a multiple of kPackedKeysMultiple.
class PackedHead {
 public:
  static s64 bytes(const Arguments& args) { return capacity(args) * kPackedBytesPerKey; }

  PackedHead(const Arguments& args, u8* memory)
      : keys_(reinterpret_cast<KeyRow*>(memory)),
        values_(reinterpret_cast<ValueRow*>(keys_ + capacity(args))),
        key_offsets_(reinterpret_cast<u32*>(values_ + capacity(args) / kGroup)) {}

  void pack(const Arguments& args, const Head& head) const {
    pack_keys(reinterpret_cast<const u8*>(head.row(args.key, args.key_stride, 0)), args.key_stride.row, args.n,
              signed_zero(args.q_zero), unsigned_zero(args.key_zero), keys_, key_offsets_);
    pack_values(reinterpret_cast<const u8*>(head.row(args.v, args.v_stride, 0)), args.v_stride.row, args.n, values_);
  }

  Words keys(s64 first) const { return {keys_ + first, sizeof(KeyRow), sizeof(u32)}; }
  Words values(s64 first) const { return {values_ + first / kGroup, sizeof(u32), sizeof(ValueRow)}; }
  u32 key_offset(s64 key) const { return kSignedHaveZeros ? key_offsets_[key] : 0; }

 private:
  using KeyRow = Choose<kGroup == 4, u8, u16>[kDepthSteps * kGroup];  // what pads it meets zeros in the queries
  using ValueRow = u32[kDepth];                                       // of kGroup keys
  static_assert(!kQuantized || kPackedBytesPerKey == sizeof(KeyRow) + sizeof(ValueRow) / kGroup + sizeof(u32));

  static s64 capacity(const Arguments& args) { return ceil_div(args.n, kPackedKeysMultiple) * kPackedKeysMultiple; }

  __attribute__((noinline)) static void pack_keys(const u8* __restrict from, s64 stride, s64 count, s32 q_zero,
                                                  s32 key_zero, KeyRow* __restrict keys, u32* __restrict offsets) {
    for (s64 key = 0; key < count; ++key, from += stride) {
      u16 sum = 0;
#pragma GCC unroll 1
      for (int i = 0; i < kDepth; ++i) {
        const u8 byte = kIsU8 ? from[i] : from[i] ^ 0x80;
        keys[key][i] = byte;
        sum += byte;
      }
      if (kSignedHaveZeros) offsets[key] = q_zero * (kDepth * key_zero - sum);
    }
  }

  /// The last key fills up its group, where it meets steps that are 0.
  __attribute__((noinline)) static void pack_values(const u8* from, s64 stride, s64 count, ValueRow* values) {
    for (s64 key = 0; key < count; key += kGroup) {
      for_each_vector<sizeof(ValueRow)>([&](int first, auto bytes) {
        Bits words{};
        QTUNE_UNROLL
        for (int i = 0; i < kGroup; ++i) {
          Vector<u8> row{};
          __builtin_memcpy(&row, from + min(key + i, count - 1) * stride + first, bytes / 4);
          words |= cast<Bits>(widen(row)) << (i * kFieldBits);
        }
        if (kIsU8) words ^= 0x80 * kOnes;
        if (kGroup == 2) words |= (words & 0x00800080) * 0x1fe;  // extends the signs
        __builtin_memcpy(&values[key / kGroup][first], &words, bytes);
      });
    }
  }

  KeyRow* keys_;
  ValueRow* values_;
  u32* key_offsets_;
};

/// A head's f32 keys and values, where they lie.
class PlainHead {
 public:
  static s64 bytes(const Arguments&) { return 0; }

  PlainHead(const Arguments& args, u8*)
      : key_bytes_(args.key_stride.row * sizeof(f32)), value_bytes_(args.v_stride.row * sizeof(f32)) {}

  void pack(const Arguments& args, const Head& head) {
    keys_ = reinterpret_cast<const u8*>(head.row(args.key, args.key_stride, 0));
    values_ = reinterpret_cast<const u8*>(head.row(args.v, args.v_stride, 0));
  }

  Words keys(s64 first) const { return {keys_ + first * key_bytes_, key_bytes_, sizeof(f32)}; }
  Words values(s64 first) const { return {values_ + first * value_bytes_, sizeof(f32), value_bytes_}; }
  u32 key_offset(s64) const { return 0; }

 private:
  s64 key_bytes_;
  s64 value_bytes_;
  const u8* keys_ = nullptr;
  const u8* values_ = nullptr;
};

using KeysAndValues = Choose<kQuantized, PackedHead, PlainHead>;

/// A tile's queries, transposed.
struct Queries {
  __attribute__((noinline)) Queries(const Arguments& args, const QueryTile& tile) {
    for (int v = 0; v < kVectors; ++v) {
      for_each_vector<kRowBytes>([&](int first, auto bytes) {
        Square square;
        QTUNE_UNROLL
        for (int i = 0; i < kLanes; ++i) {
          const auto* const row = reinterpret_cast<const u8*>(tile.row(args.q, args.q_stride, v * kLanes + i));
          square[i] = load_first<bytes>(row + 4 * first);
        }
        transpose(square);
        constexpr int kWords = ceil_div(bytes, 4);
        QTUNE_UNROLL
        for (int i = 0; i < kWords; ++i) put(first + i, v, square[i], min(4, bytes - 4 * i));
      });
      Bits sum{};
      for (int step = 0; kQuantized && step < kDepthSteps; ++step) dot(sum, splat(kOnes), lines[step][v]);
      offsets[v] = sum * static_cast<u32>(-unsigned_zero(args.key_zero));
    }
  }

  /// One word of each query's row, of which `bytes` exist.
  QTUNE_ALWAYS_INLINE void put(int index, int v, Bits word, int bytes) {
    if (kIsU8) word ^= 0x80808080 >> (32 - 8 * bytes);
    if constexpr (kGroup == 2) {
      const auto byte = [&](int i) { return cast<Bits>(cast<Whole>(word << (24 - 8 * i)) >> 24); };
      lines[2 * index][v] = (byte(0) & 0xffff) | byte(1) << 16;
      if (bytes > 2) lines[2 * index + 1][v] = (byte(2) & 0xffff) | byte(3) << 16;
    } else {
      lines[index][v] = word;
    }
  }

  Line lines[kDepthSteps];
  Line offsets;
};

/// Finishes a vector of queries: `output(column)` gives what output_of() does.
template <class Output>
QTUNE_ALWAYS_INLINE void store_outputs(const Arguments& args, const QueryTile& tile, int v, Output output) {
  constexpr int kPerWord = 4 / sizeof(OutType);
  OutType* const first_row = tile.row(args.out, args.out_stride, v * kLanes);
  const s64 stride = args.out_stride.row;
  const s64 rows = tile.count - v * kLanes;
  for_each_vector<kDepth * sizeof(OutType)>([&](int first, auto bytes) {
    Square square;
    QTUNE_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      square[i] = Bits{};
      QTUNE_UNROLL
      for (int j = 0; j < kPerWord; ++j) {
        if (4 * i + j >= bytes) continue;
        const Bits bits = output((first + i) * kPerWord + j);
        square[i] |= kPerWord == 1 ? bits : (bits & 0xff) << (8 * j);
      }
    }
    transpose(square);
    QTUNE_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      const Bits row = square[i];
      if (i < rows) __builtin_memcpy(first_row + i * stride + first * kPerWord, &row, bytes);
    }
  });
}

}  // namespace qtune
