// arrivals.cuh on the host's threads. The virtual GPU runs one block at a time, so there no two arrivals ever overlap.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>
#include <vector>

#include "templates/prelude.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's names
namespace qtune {
namespace {

/// So that threads are interrupted at each step of the protocol, even on one core.
void sometimes_yield() {
  thread_local std::minstd_rand random;
  if (random() % 8 == 0) std::this_thread::yield();
}

u64 atomicCAS(u64* word, u64 expected, u64 wanted) {
  sometimes_yield();
  std::atomic_ref(*word).compare_exchange_strong(expected, wanted, std::memory_order_relaxed);
  return expected;
}

void atomicExch(u64* word, u64 value) { std::atomic_ref(*word).store(value, std::memory_order_relaxed); }

void __threadfence() {
  std::atomic_thread_fence(std::memory_order_acq_rel);
  sometimes_yield();
}

}  // namespace
}  // namespace qtune

#define __device__
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#include "templates/cuda/gemm/arrivals.cuh"

namespace qtune {
namespace {

constexpr int kThreads = 4;

/// Stands for the tiles of any number of runs in flight: a slot knows a tile only by its address.
struct Tile {
  OpenTile in_workspace{};
  u32 blocks = 0;
  std::atomic<u32> arrived = 0;
  std::atomic<u32> told_last = 0;
  u32 arrived_before_last = 0;
};

/// What would pass for the protocol's own: links to other tiles and to itself, with plausible counts.
void plant_lies(std::vector<Tile>& tiles, std::mt19937& random) {
  for (Tile& tile : tiles) {
    const Tile& linked = random() % 2 == 0 ? tile : tiles[random() % tiles.size()];
    tile.in_workspace = {reinterpret_cast<u64>(&linked.in_workspace), random() % 17};
  }
}

void arrive_from_threads(std::vector<Tile>& tiles, std::vector<u64>& slots, const std::vector<std::size_t>& order) {
  std::atomic<std::size_t> next = 0;
  const auto run_blocks = [&] {
    for (std::size_t block = 0; (block = next++) < order.size();) {
      Tile& tile = tiles[order[block]];
      tile.arrived.fetch_add(1, std::memory_order_relaxed);
      if (!arrive(&slots[order[block] % slots.size()], &tile.in_workspace, tile.blocks)) continue;
      tile.arrived_before_last = tile.arrived.load(std::memory_order_relaxed);
      ++tile.told_last;
    }
  };
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) thread = std::jthread(run_blocks);
}

TEST(Arrivals, TellEachTilesLastBlockAndNoOtherWhateverTheWorkspaceHolds) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    std::vector<u64> slots(1 + random() % 4);
    std::vector<Tile> tiles(1 + random() % 12);
    std::vector<std::size_t> order;
    for (std::size_t index = 0; index < tiles.size(); ++index) {
      tiles[index].blocks = random() % 3 == 0 ? 16 : 2 + random() % 4;
      order.insert(order.end(), tiles[index].blocks, index);
    }
    if (round % 3 != 0) std::ranges::shuffle(order, random);
    plant_lies(tiles, random);

    arrive_from_threads(tiles, slots, order);
    for (const Tile& tile : tiles) {
      ASSERT_EQ(tile.told_last, 1) << round;
      ASSERT_EQ(tile.arrived_before_last, tile.blocks) << round;
    }
    ASSERT_EQ(slots, std::vector<u64>(slots.size())) << round;
  }
}

}  // namespace
}  // namespace qtune
