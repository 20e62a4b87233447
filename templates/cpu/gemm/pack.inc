// Both operands are packed, to u8 activations and s8 weights whatever their own types: moving an operand and its zero
// point by 128 together changes no difference. AMX takes s8 activations as they are. A step is the kGroup elements
// along K that one lane takes at once.
//
// A panel of weights is [step][kTileN][kGroup], and ends in its columns' sums, then any own terms (winograd.inc). K is
// padded with zeros, so what a row holds there does not matter.
#pragma once

#include "templates/cpu/gemm/pairs.inc"

namespace qtune {

using PackedA = Choose<kAmx, AType, Choose<kGroup == 4, u8, s16>>;
using PackedW = Choose<kWideWeights != 0, s16, s8>;

constexpr s32 kAShift = kSame<AType, s8> && !kAmx ? 128 : 0;
constexpr s32 kWShift = kSame<WType, u8> ? -128 : 0;
constexpr bool kNeedsRowSums = kWZero != ZeroPoint::none || kWShift != 0;
constexpr bool kNeedsColumnSums = kAZero || kAShift != 0;

constexpr s64 kWStepBytes = kTileN * kGroup * sizeof(PackedW);

inline s32 shifted(AType value) { return value + kAShift; }
inline s32 activation_zero(const Arguments& args) { return shifted(kAZero ? *args.a_zero : 0); }

constexpr u32 kOnes = kGroup == 4 ? 0x01010101 : 0x00010001;

/// Under twice kCount activations, by ever smaller vectors.
template <int kCount>
__attribute__((always_inline)) inline u32 pack_rest(const AType* from, s64 length, PackedA* to) {
  if constexpr (kCount == 0) {
    return 0;
  } else {
    const s64 taken = length & kCount;
    u32 sum = 0;
    if (taken != 0) {
      const auto bytes = load<typename VectorOf<u8, kCount>::Type>(from) ^ u8 { kAShift };
      const auto packed = __builtin_convertvector(bytes, typename VectorOf<PackedA, kCount>::Type);
      if (!kInPlace) __builtin_memcpy(to, &packed, sizeof packed);
      for (int i = 0; kNeedsRowSums && i < kCount; ++i) sum += shifted(from[i]);
    }
    return sum + pack_rest<kCount / 2>(from + taken, length - taken, to + taken);
  }
}

/// Packs activations that lie together, unless kInPlace. Gives their sum, if kNeedsRowSums.
__attribute__((always_inline)) inline u32 pack_run(const AType* __restrict from, s64 length, PackedA* __restrict to) {
  constexpr s64 kAtOnce = kLanes * kGroup;
  Vector<u32> sums{};
  s64 k = 0;
#pragma GCC unroll 2
  for (; k + kAtOnce <= length; k += kAtOnce) {
    Vector<u32> packed;
    if constexpr (kGroup == 4) {
      packed = load<Vector<u32>>(from + k);
    } else {
      packed = load_widened(reinterpret_cast<const u8*>(from + k)) & 255 * kOnes;
    }
    packed ^= kAShift * kOnes;
    if (!kInPlace) __builtin_memcpy(to + k, &packed, sizeof packed);
    if (kNeedsRowSums && kSame<PackedA, s8>) dot_step(sums, splat(kOnes), packed);
    if (kNeedsRowSums && !kSame<PackedA, s8>) dot_step(sums, packed, splat(kOnes));
  }
  const u32 rest = k == length ? 0 : pack_rest<kAtOnce / 2>(from + k, length - k, to + k);
  return kNeedsRowSums ? sum_of_lanes(sums) + rest : 0;
}

/// One step of kLanes columns, from kGroup lines that lie `stride` apart.
inline void interleave_lines(const WType* from, s64 stride, PackedW* to) {
  constexpr int kBits = 8 * sizeof(PackedW);
  Vector<u32> lanes{};
#pragma GCC unroll 4
  for (int i = 0; i < kGroup; ++i) {
    const auto line = load<Vector<Choose<kBits == 8, u8, s8>>>(from + i * stride) ^ Choose<kBits == 8, u8, s8>(kWShift);
    lanes |= (bits_as<Vector<u32>>(widen(line)) & (kBits == 8 ? ~0u : 0xffff)) << i * kBits;
  }
  const auto packed = __builtin_convertvector(lanes, Vector<Choose<kGroup * kBits == 32, u32, u16>>);
  __builtin_memcpy(to, &packed, sizeof packed);
}

/// Vector `v` of a step.
inline Vector<u32> load_weights(const u8* step, int v) {
  const u8* const from = step + v * (kWStepBytes / kVectors);
  return sizeof(PackedW) == sizeof(PackedA) ? load<Vector<u32>>(from) : load_widened(from);
}

/// `weight(column, k)` is already shifted.
template <class Weight>
inline void pack_steps(u8* panel, s64 begin, s64 end, Weight weight) {
  PackedW* const to = reinterpret_cast<PackedW*>(panel);
  for (s64 step = begin; step < end; ++step) {
#pragma GCC unroll 1
    for (s64 i = 0; i < kTileN * kGroup; ++i) {
      to[step * kTileN * kGroup + i] = weight(i / kGroup, step * kGroup + i % kGroup);
      asm("");  // vectorized, it would take longer to compile than it ever runs
    }
  }
}

inline void sum_columns(u8* panel, s64 steps) {
  if (!kNeedsColumnSums && !kWinograd) return;
  Vector<u32> sums[kWinograd ? 2 * kVectors : kVectors] = {};
#pragma GCC unroll 1
  for (s64 step = 0; step < steps; ++step) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      const Vector<u32> weights = load_weights(panel + step * kWStepBytes, v);
      dot_step(sums[v], splat(kOnes), weights);
      if (kWinograd && step % 2 != 0)
        dot_step(sums[kVectors + v], weights, load_weights(panel + (step - 1) * kWStepBytes, v));
    }
  }
#pragma GCC unroll 8
  for (u64 v = 0; v < sizeof sums / sizeof sums[0]; ++v)
    __builtin_memcpy(panel + steps * kWStepBytes + v * sizeof sums[v], &sums[v], sizeof sums[v]);
}

}  // namespace qtune
