// What a launch may ask of a GPU, known without one.
#pragma once

namespace qtune {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxRegistersPerThread = 255;
inline constexpr int kMaxRegistersPerBlock = 65'536;
inline constexpr int kMaxGridYZ = 65'535;

/// The most that a block can have without opting in.
inline constexpr int kPlainSharedBytes = 48 << 10;

/// The most that a block can have by opting in.
int max_shared_bytes(int sm);

/// The most that a multiprocessor holds at once.
int max_resident_warps(int sm);

}  // namespace qtune
