// The int8 dot products: dp4a and mma.
#include <algorithm>
#include <limits>

#include "tests/virtual_gpu/instructions/collective.h"
#include "tests/virtual_gpu/instructions/lanewise.h"

namespace virtual_gpu {
namespace {

/// Calls `visit` with values of the types of A's and B's bytes.
void with_byte_types(Type a, Type b, const auto& visit) {
  const auto with_a = [&](auto a_byte) { b.is_signed() ? visit(a_byte, s8{}) : visit(a_byte, u8{}); };
  a.is_signed() ? with_a(s8{}) : with_a(u8{});
}

/// A register's bytes in memory order: lane 0's four, then lane 1's, and so on.
template <class Byte>
std::array<Byte, 4 * kLanes> bytes_of(const Warp& warp, Slot slot) {
  return std::bit_cast<std::array<Byte, 4 * kLanes>>(warp.slots[slot]);
}

template <class A, class B>
void run_dp4a(Warp& warp, const Instruction& instruction, Mask active) {
  // The product of two bytes fits in 16 bits, and multiplying at that width is what makes this fast.
  using Product = std::conditional_t<std::is_signed_v<A> || std::is_signed_v<B>, s16, u16>;
  using Halves = std::array<u16, 2 * kLanes>;
  const auto a = std::bit_cast<Halves>(warp.slots[instruction.operands[1]]);
  const auto b = std::bit_cast<Halves>(warp.slots[instruction.operands[2]]);
  PerLane<u32> sums = warp.slots[instruction.operands[3]];
  for (const int shift : {0, 8}) {
    Halves products;
    for (std::size_t half = 0; half < products.size(); ++half) {
      products[half] = static_cast<A>(a[half] >> shift) * static_cast<B>(b[half] >> shift);
    }
    const auto pairs = std::bit_cast<PerLane<u32>>(products);
    for (int lane = 0; lane < kLanes; ++lane) {
      sums[lane] += static_cast<Product>(pairs[lane]) + static_cast<Product>(pairs[lane] >> 16);
    }
  }
  warp.set(instruction.operands[0], sums, active);
  ++warp.machine.counters.dp4a;
}

void decode_dp4a(Decoder& decoder) {
  decoder.require_target(61);
  const Type a = decoder.take_type();
  const Type b = decoder.take_type();
  decoder.destination(32);
  for (int operand = 0; operand < 3; ++operand) decoder.source(32);
  with_byte_types(a, b, [&]<class A, class B>(A, B) { decoder.instruction().run = run_dp4a<A, B>; });
}

/// A register of A or B holds 8 rows of 16 bytes: lane 4g + t has bytes 4t to 4t + 3 of row g.
using Tile = std::array<s16, 8 * 16>;

Tile widen(const Warp& warp, Slot slot, Type type) {
  Tile tile;
  if (type.is_signed()) {
    std::ranges::copy(bytes_of<s8>(warp, slot), tile.begin());
  } else {
    std::ranges::copy(bytes_of<u8>(warp, slot), tile.begin());
  }
  return tile;
}

/// sums[8m + n] += row m of a . row n of b
void accumulate(const Tile& a, const Tile& b, std::array<s32, 64>& sums) {
  for (int m = 0; m < 8; ++m) {
    for (int n = 0; n < 8; ++n) {
      s32 sum = 0;
#pragma GCC unroll 1  // left as a loop, it is recognized as a dot product
      for (int k = 0; k < 16; ++k) sum += a[16 * m + k] * b[16 * n + k];
      sums[8 * m + n] += sum;
    }
  }
}

/// m8n8k16 is one tile of A by one of B, and m16n8k32 is 2 x 2 tiles by 2. With `kTiles` tiles each way, A's register
/// i + kTiles * j is its tile (i, j), and C's register 2i + r has in lane 4g + t the sum (8i + g, 2t + r).
template <int kTiles>
void run_mma(Warp& warp, const Instruction& instruction, Mask active) {
  require_lanes(kAllLanes, active, "mma");
  const Slot* const d = instruction.operands.data();
  const Slot* const a = d + 2 * kTiles;
  const Slot* const b = a + kTiles * kTiles;
  const Slot* const c = b + kTiles;
  std::array<PerLane<u32>, 2 * kTiles> results;
  for (int i = 0; i < kTiles; ++i) {
    std::array<s32, 64> sums{};
    for (int j = 0; j < kTiles; ++j) {
      accumulate(widen(warp, a[i + kTiles * j], instruction.type), widen(warp, b[j], instruction.source_type), sums);
    }
    for (int r = 0; r < 2; ++r) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const s32 before = warp.get<s32>(c[2 * i + r], lane);
        const s32 sum = sums[2 * lane + r];
        const s32 wrapped = before + sum;
        const s32 limit = sum < 0 ? std::numeric_limits<s32>::min() : std::numeric_limits<s32>::max();
        const bool overflowed = (wrapped < before) != (sum < 0);
        results[2 * i + r][lane] = instruction.saturate && overflowed ? limit : wrapped;
      }
    }
  }
  for (int index = 0; index < 2 * kTiles; ++index) warp.set(d[index], results[index], active);
  ++warp.machine.counters.mma;
}

void decode_mma(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  const int tiles = decoder.take("m16n8k32") ? 2 : 1;
  if (tiles == 1) decoder.require("m8n8k16");
  decoder.require_target(tiles == 1 ? 75 : 80);
  for (const char* modifier : {"sync", "aligned", "row", "col", "s32", "s32"}) decoder.require(modifier);
  instruction.saturate = decoder.take("satfinite");
  instruction.type = decoder.take_type();
  instruction.source_type = decoder.take_type();
  if (instruction.type.bits != 8 || instruction.source_type.bits != 8) decoder.fail();
  for (int index = 0; index < 2 * tiles; ++index) decoder.destination(32);
  for (int index = 0; index < tiles * tiles + tiles + 2 * tiles; ++index) decoder.source(32);
  instruction.run = tiles == 1 ? run_mma<1> : run_mma<2>;
}

}  // namespace

Opcodes product_opcodes() { return {{"dp4a", decode_dp4a}, {"mma", decode_mma}}; }

}  // namespace virtual_gpu
