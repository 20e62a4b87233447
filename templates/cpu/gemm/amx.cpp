// The host's description of amx.inc.
#include <algorithm>

#include "templates/cpu/gemm/core.h"

namespace qtune::cpu {
namespace {

constexpr int kSumRegisters = 4;
constexpr int kFewestRows = 4;
constexpr int kMostBlockRows = 512;

Machine amx_machine(Isa) { return {.lanes = 16, .registers = 8, .group = 4, .vectors = 2, .amx = true}; }

/// An instruction takes as long for a short run as for a full one, so the vector engine wins below these sizes.
bool supports(const PanelGemm& gemm, const Device& device) {
  return device.isa == Isa::amx && gemm.products.shape.m >= kFewestRows && amx_depth(gemm.run_steps) >= 3;
}

std::vector<Knob> knobs_of(const Machine&) {
  return {{"block_m", {1, 2, 4, 8, 16}},  // in tiles
          {"block_n", {1, 2, 4, 8, 16}},  // in panels
          {"block_k", {128, 256, 512, 768, 1024}},
          {"prefetch", {0, 1}},
          {"tile_m", {4, 7, 8, 10, 12, 14, 16, 20, 24, 26, 28, 32}},
          {"bands", {1, 2}},
          {"vectors", {1, 2, 3, 4}}};
}

Rejection reject(const PanelTiling& tiling) {
  const int band_rows = tiling.tile_m / tiling.bands;
  if (tiling.tile_m % tiling.bands != 0 || band_rows > kAmxRows) return "its bands do not fit the registers";
  if (tiling.bands * tiling.vectors > kSumRegisters) return "its sums do not fit the registers";
  if (tiling.block_rows() > kMostBlockRows) return "its rows need too much stack";
  if (band_rows < kFewestRows) return "its bands are too short to be worth a register";
  if (tiling.tile_m >= 2 * tiling.shape.m || tiling.vectors > ceil_div(tiling.shape.n, tiling.machine.lanes)) {
    return "the tile is larger than the output";
  }
  return std::nullopt;
}

/// The height at which the bands of a line cost least. One that spans two lines is copied for each panel.
int default_band_rows(const PanelGemm& gemm) {
  const std::int64_t m = gemm.products.shape.m;
  const auto cost = [&](int rows) {
    const bool spans_lines = gemm.line != 0 && gemm.line % rows != 0;
    const double copied = spans_lines ? std::min(1.0, ratio(rows, gemm.line)) : m % rows == 0 ? 0 : ratio(m % rows, m);
    return static_cast<double>(ceil_div(m, rows)) * (rows + kAmxRows / 2.0) * (1 + copied);
  };
  return std::ranges::min({16, 14, 13, 12, 10, 8, 7, 4}, {}, cost);
}

/// Two bands by two vectors load least for their products. Where K is so short that the outputs cost more, one band by
/// four vectors fills their cache lines. A block is tall, so that the weights are seldom fetched; where rows are many
/// and weights few, it also has all the panels.
Config default_config(const PanelGemm& gemm, const Device& device) {
  const auto [m, n, k] = gemm.products.shape;
  const std::vector<Knob> knobs = knobs_of(gemm.machine);
  const int band_rows = default_band_rows(gemm);
  const bool is_shallow = k <= 256 && n % (kSumRegisters * gemm.machine.lanes) == 0;
  Config config{{"prefetch", 1}, {"bands", m > band_rows && !is_shallow ? 2 : 1}};
  const auto set = [&](const char* name, std::initializer_list<std::int64_t> limits) {
    return config[name] = largest_within(knobs, name, limits);
  };
  const int tile_m = set("tile_m", {config["bands"] * band_rows, 2 * m - 1});
  const int tile_n =
      gemm.machine.lanes * set("vectors", {is_shallow ? kSumRegisters : 2, ceil_div(n, gemm.machine.lanes)});
  const int block_k = set("block_k", {2 * k - 1, k <= 1024 ? 1024 : 768});

  const std::int64_t items = ceil_div(kItemsPerThread * device.units, gemm.products.count);
  const std::int64_t panels = ceil_div(n, tile_n);
  const bool spans = m >= n && n * k <= 2 * kBytesInL2 && ceil_div(m, tile_m) >= device.units;
  const int block_n = set("block_n", {2 * panels - 1, spans ? 16 : panels / items});
  const std::int64_t tiles = ceil_div(ceil_div(m, tile_m), ceil_div(items, ceil_div(panels, block_n)));
  set("block_m",
      {spans ? tiles : 2 * tiles - 1, spans ? 8 : 16, (kMaxStackBytes - tile_m * block_k) / (4 * tile_m * tile_n)});
  return config;
}

}  // namespace

int amx_depth(std::int64_t run_steps) {
  int depth = kAmxRows;
  while (run_steps % depth != 0) --depth;
  return depth;
}

/// Rows that need no padding can be read in place, which is worth one instruction more.
std::int64_t amx_run_steps(std::int64_t steps) {
  const std::int64_t fewest = ceil_div(steps, kAmxRows);
  return steps / amx_depth(steps) <= fewest + 1 ? steps : round_up(steps, fewest);
}

const Engine kAmxEngine{.name = "amx",
                        .machine = amx_machine,
                        .supports = supports,
                        .knobs = knobs_of,
                        .reject = reject,
                        .default_config = default_config};

}  // namespace qtune::cpu
