// The host's description of vectors.inc.
#include <algorithm>

#include "templates/cpu/gemm/core.h"

namespace qtune::cpu {
namespace {

std::vector<Knob> knobs_of(const Machine& machine) {
  return {{"block_m", {1, 2, 4, 8, 16, 32, 64}},  // in tiles
          {"block_n", {1, 2, 4, 8, 16}},          // in panels
          {"block_k", {128, 256, 512, 1024, 2048, 4096}},
          {"unroll", machine.winograd ? std::vector{2, 4} : std::vector{1, 2, 4}},
          {"prefetch", {0, 1}},
          // Whether weights are widened to 16 bits once, at twice the memory, or each time they are loaded.
          {"wide_weights", machine.group == 2 ? std::vector{0, 1} : std::vector{0}},
          {"tile_m", {1, 2, 3, 4, 5, 6, 7, 8, 12, 14}},
          {"vectors", {1, 2, 3, 4, 6}}};
}

/// Weights, one broadcast activation and, without VNNI, one product. Winograd's form holds two steps of each, and pairs
/// are added up by a vector of ones.
int operand_registers(const Machine& machine, int vectors) {
  if (machine.pairs) return vectors + 3;
  return (vectors + (machine.group == 4 ? 1 : 2)) * (machine.winograd ? 2 : 1);
}

Rejection reject(const PanelTiling& tiling) {
  const Machine& machine = tiling.machine;
  if (tiling.tile_m * tiling.vectors + operand_registers(machine, tiling.vectors) > machine.registers) {
    return "its registers would spill";
  }
  if (tiling.gemm.run_steps % tiling.unroll != 0) return "unroll does not divide a run of K";

  const std::int64_t vectors_in_n = ceil_div(tiling.shape.n, machine.lanes);
  if (tiling.tile_m > tiling.shape.m || tiling.vectors > vectors_in_n) return "the tile is larger than the output";
  const std::int64_t largest_tile = std::min<std::int64_t>(tiling.shape.m, 4) * std::min<std::int64_t>(vectors_in_n, 4);
  if (2 * tiling.tile_m * tiling.vectors < largest_tile) return "too few sums are in flight to hide their latency";
  return std::nullopt;
}

bool is_intel(const Device& device) { return device.model.find("Intel") != std::string::npos; }

/// The machine's usual tile; or one of 2 to 4 vectors, if that wastes fewer lanes.
int default_vectors(const Machine& machine, const Dense& shape) {
  const std::int64_t vectors_in_n = ceil_div(shape.n, machine.lanes);
  if (machine.winograd) return machine.vectors;
  if (shape.m <= 4) return 4;
  int vectors = machine.vectors;
  for (const int other : {vectors + 1, vectors - 1, vectors - 2}) {
    if (other >= 2 && other <= 4 && filled(vectors_in_n, other) > 1.03 * filled(vectors_in_n, vectors)) vectors = other;
  }
  return vectors;
}

/// AMD's L2 delivers weights as fast as VNNI takes them. Rows are then best read whole, which its prefetchers follow.
int default_piece_bytes(const Machine& machine, const Device& device) {
  return machine.group == 4 && !is_intel(device) ? kBytesInL2 : kPanelPieceBytes;
}

/// The tile is as tall as its registers allow. Where the activations outweigh the weights, a block spans all panels and
/// packs its own rows. Otherwise it has as many panels as save activations a trip from beyond L2. It is as tall as
/// leaves each thread a few items.
Config default_config(const PanelGemm& gemm, const Device& device) {
  const Machine& machine = gemm.machine;
  const auto [m, n, k] = gemm.products.shape;
  const std::vector<Knob> knobs = knobs_of(machine);
  Config config{{"unroll", gemm.run_steps % 2 == 0 ? 2 : 1}, {"prefetch", 1}, {"wide_weights", 0}};
  const auto set = [&](const char* name, std::initializer_list<std::int64_t> limits) {
    return config[name] = largest_within(knobs, name, limits);
  };

  const int spare_registers = machine.registers - 2;
  const int vectors = set("vectors", {default_vectors(machine, gemm.products.shape), ceil_div(n, machine.lanes),
                                      spare_registers / (std::min<std::int64_t>(m, 3) + 1)});
  const int tile_n = vectors * machine.lanes;
  const int tile_m = set("tile_m", {m, 8, (machine.registers - operand_registers(machine, vectors)) / vectors});
  set("block_k", {2 * k - 1, default_piece_bytes(machine, device) / tile_n});

  const std::int64_t items = ceil_div(kItemsPerThread * device.units, gemm.products.count);
  const std::int64_t panels = ceil_div(n, tile_n);
  const std::int64_t row_bytes = k * machine.packed_activation_bytes();
  const bool spans = gemm.plain_row > 0 && m >= n && panels <= 16 && n * k <= 2 * kBytesInL2;
  const std::int64_t room = m * row_bytes > 2 * kBytesInL2 ? kBytesInL2 : kPanelPieceBytes;
  const int block_n = spans ? set("block_n", {2 * panels - 1, ceil_div(m, tile_m) < device.units ? 1 : 16})
                      : machine.winograd
                          ? set("block_n", {2 * panels - 1, 8, panels * ceil_div(m, 128) / items})
                          : set("block_n", {2 * panels - 1, room / (k * tile_n), m / (8 * tile_m * items)});
  const std::int64_t tiles = ceil_div(ceil_div(m, tile_m), ceil_div(items, ceil_div(panels, block_n)));
  set("block_m", {spans ? tiles : 2 * tiles - 1,
                  spans ? std::max<std::int64_t>(2, kPanelPieceBytes / 2 / (tile_m * row_bytes)) : 32,
                  kMaxStackBytes / (4 * tile_m * tile_n)});
  return config;
}

Machine winograd_machine(Isa) { return {.lanes = 8, .registers = 16, .group = 2, .vectors = 2, .winograd = true}; }

/// It gains only where a core has more units that add than multiply, which Intel's barely have; and only with enough
/// columns to pay for each row's own term. A step of padding may not be paired with a real one, as it holds anything.
bool suits_winograd(const PanelGemm& gemm, const Device& device) {
  const Dense& shape = gemm.products.shape;
  return device.isa == Isa::avx2 && !is_intel(device) && shape.m >= 4 && shape.n >= 64 && shape.k >= 64 &&
         gemm.run_length > 0 && gemm.run_length % 4 == 0;
}

Machine pairs_machine(Isa isa) {
  Machine machine = machine_of(isa);
  machine.group = 4;
  machine.pairs = true;
  return machine;
}

bool suits_pairs(const PanelGemm& gemm, const Device& device) {
  return gemm.narrow_pairs && (device.isa == Isa::avx2 || device.isa == Isa::avx512);
}

}  // namespace

const Engine kPairsEngine{.name = "pairs",
                          .machine = pairs_machine,
                          .supports = suits_pairs,
                          .knobs = knobs_of,
                          .reject = reject,
                          .default_config = default_config};

const Engine kWinogradEngine{.name = "winograd",
                             .machine = winograd_machine,
                             .supports = suits_winograd,
                             .knobs = knobs_of,
                             .reject = reject,
                             .default_config = default_config};

const Engine kVectorEngine{.name = "cpu",
                           .machine = machine_of,
                           .supports = [](const PanelGemm&, const Device&) { return true; },
                           .knobs = knobs_of,
                           .reject = reject,
                           .default_config = default_config};

}  // namespace qtune::cpu
