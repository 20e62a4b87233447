// A model of a card, by which the GEMM core's configs are ranked. It follows the busiest multiprocessor:
//
//   for each round of as many blocks as it holds at once
//     for each tile of K    the busiest of its math units, issue slots, shared memory and port to L2; or the wait for
//                           a load, if that is longer
//     the epilogue
//
// Rates are those that NVIDIA publishes, and the latencies and the port's width are those of OpenPPL's model of sm_75.
// None has been held against a card. The bytes from DRAM are the same for all configs, and so are left out.
#include <algorithm>

#include "templates/cuda/gemm/tiling.h"

namespace qtune::cuda {
namespace {

constexpr int kSchedulers = 4;
constexpr double kDramLatency = 296;  // weights are cold
constexpr double kSharedLatency = 19;
constexpr double kL2BytesPerCycle = 32;
constexpr double kDp4aMacsPerCycle = 256;

// These are guesses, or counts from the disassembly.
constexpr double kBarrierCycles = 30;
constexpr double kLoopInstructions = 24;
constexpr double kPrologueInstructions = 150;
constexpr double kInstructionsPerOutput = 11;
constexpr double kLaunchCycles = 4000;
constexpr double kUnhiddenShare = 0.25;  // of the work of the units that are not the busiest

/// What one multiprocessor does in a cycle.
struct Rates {
  double mma_macs;
  double shared_bytes;
};

Rates rates_of(int sm) {
  if (sm < 80) return {1024, 64};
  return {sm == 80 || (sm >= 90 && sm < 120) ? 2048.0 : 1024.0, 128};
}

/// The cycles of several units that work at the same time: those of the busiest, and a share of the others'.
double overlapped(std::initializer_list<double> cycles) {
  double sum = 0;
  for (const double each : cycles) sum += each;
  return std::max(cycles) + kUnhiddenShare * (sum - std::max(cycles));
}

/// Of one tile of K, for that many blocks together.
double step_cycles(const Tiling& tiling, int blocks) {
  const Rates rates = rates_of(tiling.device.sm);
  const bool is_mma = tiling.math == Math::mma;
  const int warps = blocks * tiling.threads() / kWarpSize;
  const auto turns = static_cast<double>(ceil_div(warps, kSchedulers));
  const int slice = tiling.tile_k / tiling.warps_k;
  const double macs = tiling.warp_m() * tiling.warp_n() * slice;  // of a warp, as are the next two

  // With dp4a, a load of 16 bytes a lane brings 8 rows of `a` or 4 of `w`, and takes as long as 256 bytes.
  const double fragment_bytes =
      slice * (is_mma ? tiling.warp_m() + tiling.warp_n() : 2 * tiling.warp_m() + 4 * tiling.warp_n());
  const double instructions = kLoopInstructions + fragment_bytes / 256 +
                              tiling.a_chunks() * tiling.gemm.a.instructions_per_chunk +
                              tiling.w_chunks() * tiling.gemm.w.instructions_per_chunk;
  const double tile_bytes = blocks * tiling.stage_bytes();
  const double busy =
      overlapped({turns * macs * kSchedulers / (is_mma ? rates.mma_macs : kDp4aMacsPerCycle),
                  turns * 2 * instructions,  // an integer instruction issues over two cycles
                  (warps * fragment_bytes + tile_bytes) / rates.shared_bytes, tile_bytes / kL2BytesPerCycle});
  const int tiles_in_flight = has_async_copy(tiling.device) ? tiling.stages - 1 : 1;
  const double stalls = (tiling.stages == 1 ? 2 : 1) * kBarrierCycles + kSharedLatency;
  return overlapped({busy, kDramLatency / tiles_in_flight}) + stalls / blocks;
}

/// Of all that those blocks do before and after their main loop.
double end_cycles(const Tiling& tiling, int blocks) {
  const auto turns = static_cast<double>(ceil_div(blocks * tiling.threads() / kWarpSize, kSchedulers));
  const double outputs = ratio(tiling.tile_m * tiling.staged_n(), tiling.threads());
  const double staged_bytes = 2.0 * blocks * tiling.warps_k * tiling.tile_m * tiling.tile_n * 4;
  const double passes = ratio(tiling.warp_m() / 8, tiling.pass_fragments());
  const double first_tile = kDramLatency + blocks * tiling.stage_bytes() / kL2BytesPerCycle;
  return first_tile + 2 * passes * (kBarrierCycles + kSharedLatency) +
         overlapped({turns * 2 * (kPrologueInstructions + kInstructionsPerOutput * outputs),
                     staged_bytes / rates_of(tiling.device.sm).shared_bytes});
}

}  // namespace

double estimated_cycles(const Tiling& tiling) {
  const auto round = [&](int blocks) {
    if (blocks == 0) return 0.0;
    return static_cast<double>(tiling.tiles_per_split()) * step_cycles(tiling, blocks) + end_cycles(tiling, blocks);
  };
  const std::int64_t blocks = ceil_div(tiling.blocks(), tiling.device.units);
  const int at_once = tiling.busy_blocks();
  const std::int64_t full_rounds = blocks / at_once;
  const double cycles = static_cast<double>(full_rounds) * round(at_once) + round(static_cast<int>(blocks % at_once));
  if (tiling.split_k == 1) return cycles;
  const double partial_bytes = static_cast<double>(blocks) * tiling.tile_m * tiling.tile_n * 4;
  return cycles + 2 * partial_bytes / kL2BytesPerCycle + (tiling.launches == 2 ? kLaunchCycles : 2 * kDramLatency);
}

}  // namespace qtune::cuda
