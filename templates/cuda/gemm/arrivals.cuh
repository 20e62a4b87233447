// Tells the last of a tile's blocks that it is the last. A tile is *open* from its first block's arrival until then.
//
// A workspace may hold anything when a run begins, so it cannot say whether a tile is open. That is kept in slots of
// the module's own memory, which loading zeroes and every run leaves zero again. Runs on several streams share a
// module, and a run may have any number of tiles, so open tiles may meet in a slot. Each is known by the address of its
// OpenTile, which lies in its run's workspace. A slot is one word:
//
//   0                     no tile is open
//   address + arrivals    one is. This is the usual case: an arrival is a compare-and-swap, and no OpenTile is touched.
//   address               several met here. They are a list of OpenTiles, and this is the first.
//   kLocked               a thread is changing that list
//
// An OpenTile is written before it is linked, so nothing is ever read that the workspace held before. A thread waits
// only for another that holds the lock, and so is running: never for a block that has yet to start.
#pragma once

namespace qtune {

/// The alignment leaves an address's low bits free for up to 15 arrivals, and the last arrival is never stored.
struct alignas(16) OpenTile {
  u64 next;
  u64 arrivals;
};

constexpr u64 kLocked = 1;

// NOLINTNEXTLINE(performance-no-int-to-ptr): the address is kept in device memory as a number
__device__ inline volatile OpenTile& open_tile_at(u64 address) { return *reinterpret_cast<OpenTile*>(address); }

/// By the thread that has swapped `first` out of the slot for kLocked.
__device__ inline bool arrive_in_list(u64* slot, u64 first, u64 tile, u32 blocks) {
  if (const u64 arrivals = first % sizeof(OpenTile); arrivals != 0) {  // another tile had the slot to itself
    first -= arrivals;
    open_tile_at(first).next = 0;
    open_tile_at(first).arrivals = arrivals;
  }
  u64 previous = 0;
  u64 found = first;
  while (found != 0 && found != tile) {
    previous = found;
    found = open_tile_at(found).next;
  }
  const u64 next = found != 0 ? open_tile_at(tile).next : 0;
  const u64 arrivals = found != 0 ? open_tile_at(tile).arrivals + 1 : 1;
  open_tile_at(tile).next = next;
  open_tile_at(tile).arrivals = arrivals;

  const u64 link = arrivals == blocks ? next : tile;
  if (previous != 0) {
    open_tile_at(previous).next = link;
  } else {
    first = link;
  }
  __threadfence();
  atomicExch(slot, first);
  return arrivals == blocks;
}

/// One thread of each of a tile's 2 to 16 blocks calls it, with the same slot. What any of those threads wrote before,
/// or saw written through a barrier, is visible to the one that gets true.
__device__ inline bool arrive(u64* slot, OpenTile* open_tile, u32 blocks) {
  const u64 tile = reinterpret_cast<u64>(open_tile);
  __threadfence();
  u64 expected = 0;
  for (;;) {
    const bool is_alone = expected == 0 || (expected > tile && expected < tile + blocks);
    const u64 counted = (expected == 0 ? tile : expected) + 1;
    const bool is_last = counted == tile + blocks;
    u64 wanted = kLocked;
    if (is_alone) wanted = is_last ? 0 : counted;

    const u64 found = atomicCAS(slot, expected, wanted);
    if (found == expected) {
      __threadfence();
      return is_alone ? is_last : arrive_in_list(slot, found, tile, blocks);
    }
    if (found != kLocked) expected = found;
  }
}

}  // namespace qtune
