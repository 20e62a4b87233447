#pragma once

#include "runtime/device.h"

namespace qtune::cpu {

inline constexpr int kCacheLine = 64;
inline constexpr int kMaxStackBytes = 64 << 10;  // of a kernel's largest array
inline constexpr int kPackItemBytes = 32 << 10;  // less is not worth a thread
inline constexpr int kItemsPerThread = 4;
inline constexpr int kBytesInL2 = 256 << 10;

/// What an instruction set gives a kernel.
struct Machine {
  int lanes;
  int registers;
  int group;              // elements of K that a lane takes at once: 4 bytes, or 2 16-bit values
  int vectors;            // of the usual tile
  bool amx = false;       // whether products are made in tile registers
  bool winograd = false;  // or from sums of operands
  bool pairs = false;     // or from bytes, by way of 16-bit sums of pairs

  int packed_activation_bytes() const { return 4 / group; }
};

inline Machine machine_of(Isa isa) {
  switch (isa) {
    case Isa::avx2: return {.lanes = 8, .registers = 16, .group = 2, .vectors = 2};
    case Isa::avx_vnni: return {.lanes = 8, .registers = 16, .group = 4, .vectors = 2};
    case Isa::avx512: return {.lanes = 16, .registers = 32, .group = 2, .vectors = 3};
    case Isa::amx:
    case Isa::avx512_vnni: return {.lanes = 16, .registers = 32, .group = 4, .vectors = 4};
    default: return {.lanes = 4, .registers = 16, .group = 2, .vectors = 2};
  }
}

}  // namespace qtune::cpu
