// The host's description of gemm.inc.
#include "templates/floats/gemm.h"

#include <cmath>

#include "base/format.h"
#include "templates/convolution.h"
#include "templates/cpu/machine.h"

namespace qtune::cpu {
namespace {

constexpr int kFloatBytes = 4;
constexpr int kLineFloats = kCacheLine / kFloatBytes;
constexpr int kRowBytes = 40;  // of the kernel's Row

const std::vector<Knob> kKnobs{
    {"block_m", {1, 2, 4, 6, 8, 12, 16, 24, 32}},  // in tiles
    {"block_n", {1, 2, 3, 4, 6, 8, 16}},           // in panels
    {"block_k", {64, 128, 256, 512, 1024, 2048}}, {"gather", {0, 1}},       {"prefetch", {0, 1}},
    {"tile_m", {1, 2, 3, 4, 5, 6, 7, 8}},         {"vectors", {1, 2, 3, 4}}};
const std::vector<Knob> kBlockKnobs(kKnobs.begin(), kKnobs.begin() + 3);

std::string_view kernel_of(Layout layout) {
  return layout == Layout::rows ? "templates/cpu/floats/matmul.inc" : "templates/cpu/floats/conv.inc";
}

/// A config's knobs, and all that follows from them.
struct Tiling {
  Tiling(const FloatGemm& operation, const Device& device, const Config& config)
      : gemm(operation),
        shape(operation.products.shape),
        machine(machine_of(device.isa)),
        block_m(config.at("block_m")),
        block_n(config.at("block_n")),
        block_k(config.at("block_k")),
        tile_m(config.at("tile_m")),
        vectors(config.at("vectors")),
        gathers(config.at("gather") != 0),
        prefetches(config.at("prefetch") != 0) {}

  int tile_n() const { return vectors * machine.lanes; }
  int block_rows() const { return block_m * tile_m; }
  std::int64_t tiles_m() const { return ceil_div(shape.m, tile_m); }
  std::int64_t panels() const { return ceil_div(shape.n, tile_n()); }
  std::int64_t items() const {
    return gemm.products.count * ceil_div(tiles_m(), block_m) * ceil_div(panels(), block_n);
  }

  /// K is cut into equal pieces of whole cache lines.
  std::int64_t piece_terms() const { return round_up(ceil_div(shape.k, ceil_div(shape.k, block_k)), kLineFloats); }
  std::int64_t piece_bytes() const { return piece_terms() * tile_n() * kFloatBytes; }
  bool one_piece() const { return !gemm.product.is<BatchMatmul>() && block_k >= shape.k; }

  /// With room for a vector more. It is an odd number of cache lines, so that a tile's rows fall in different sets.
  std::int64_t gathered_row() const { return ((piece_terms() / kLineFloats + 1) | 1) * kLineFloats; }

  std::int64_t stack_bytes() const {
    const std::int64_t sums = (one_piece() ? tile_m : block_n * block_rows()) * tile_n();
    return block_rows() * kRowBytes + (sums + (gathers ? block_rows() * gathered_row() : 0)) * kFloatBytes;
  }

  const FloatGemm& gemm;
  Dense shape;
  Machine machine;
  int block_m, block_n, block_k;
  int tile_m, vectors;
  bool gathers;
  bool prefetches;
};

/// Sums, a row of weights and one broadcast activation.
int registers_of(int tile_m, int vectors) { return tile_m * vectors + vectors + 1; }

Rejection reject(const Tiling& tiling) {
  const std::int64_t vectors_in_n = ceil_div(tiling.shape.n, tiling.machine.lanes);
  if (!tiling.gathers && !tiling.gemm.has_plain_rows) return "its rows do not lie together, so they must be gathered";
  if (registers_of(tiling.tile_m, tiling.vectors) > tiling.machine.registers) return "its registers would spill";
  if (tiling.tile_m > tiling.shape.m || tiling.vectors > vectors_in_n) return "the tile is larger than the output";
  const std::int64_t largest_tile = std::min<std::int64_t>(tiling.shape.m, 4) * std::min<std::int64_t>(vectors_in_n, 4);
  if (2 * tiling.tile_m * tiling.vectors < largest_tile) return "too few sums are in flight to hide their latency";
  if (tiling.stack_bytes() > kMaxStackBytes) return "its block needs over 64 KiB of stack";
  if (is_half_empty(tiling.block_m, 1, tiling.tiles_m()) || is_half_empty(tiling.block_n, 1, tiling.panels()) ||
      is_half_empty(tiling.block_k, 64, tiling.shape.k)) {
    return "a smaller block covers as much";
  }
  return std::nullopt;
}

Space space(const Product& product, const Device& device) {
  return {kKnobs,
          [=, gemm = FloatGemm(product)](const Config& config) { return reject(Tiling(gemm, device, config)); }};
}

/// The widest tile that wastes few lanes, as tall as its registers allow.
Config default_tile(const Dense& shape, const Machine& machine) {
  const std::int64_t vectors_in_n = ceil_div(shape.n, machine.lanes);
  int vectors = static_cast<int>(std::min<std::int64_t>(shape.m <= 2 ? 4 : machine.registers / 8, vectors_in_n));
  for (const int fewer : {vectors - 1, vectors - 2}) {
    if (fewer >= 2 && shape.m > 2 && filled(vectors_in_n, fewer) > 1.03 * filled(vectors_in_n, vectors))
      vectors = fewer;
  }
  const int spare_registers = machine.registers - registers_of(0, vectors);
  return {{"vectors", vectors}, {"tile_m", largest_within(kKnobs, "tile_m", {shape.m, spare_registers / vectors})}};
}

/// An estimate of a block's overheads, as a share of the time that its multiply-adds take. Weights are fetched once for
/// each block of rows, activations once for each block of panels, and sums are put aside once for each piece.
double overhead(const Tiling& tiling, const Device& device) {
  const auto [m, n, k] = tiling.shape;
  const std::int64_t block_columns = std::min<std::int64_t>(n, tiling.block_n * tiling.tile_n());
  const bool weights_stay = k * block_columns * kFloatBytes <= 3 * kBytesInL2;  // from one block of rows to the next
  const double weights = (weights_stay ? 0.5 : 3) * ratio(ceil_div(tiling.tiles_m(), tiling.block_m), m);
  const double activations = (tiling.gathers ? 10 : 2) * ratio(ceil_div(tiling.panels(), tiling.block_n), n);
  const double pieces = 4 * ratio(ceil_div(k, tiling.piece_terms()), k);
  const double idle_threads = device.units > 1 ? ratio(device.units, 2 * tiling.items()) : 0;
  return weights + activations + pieces + idle_threads;
}

/// Of the blocks whose piece of weights fits L2 beside the next one, that with the least overhead.
Config default_config(const Product& product, const Device& device) {
  const FloatGemm gemm(product);
  Config config = default_tile(gemm.products.shape, machine_of(device.isa));
  config.insert({{"gather", gemm.has_plain_rows ? 0 : 1}, {"prefetch", 1}});
  const Space blocks(kBlockKnobs, [](const Config&) { return std::nullopt; });
  Config best;
  double least = HUGE_VAL;
  for (std::uint64_t index = 0; index < blocks.combinations(); ++index) {
    Config candidate = *blocks.at(index);
    candidate.insert(config.begin(), config.end());
    const Tiling tiling(gemm, device, candidate);
    if (reject(tiling) || tiling.piece_bytes() > kBytesInL2 || overhead(tiling, device) >= least) continue;
    least = overhead(tiling, device);
    best = candidate;
  }
  return best;
}

std::vector<double> features(const Product& product, const Device& device, const Config& config) {
  const FloatGemm gemm(product);
  const Tiling tiling(gemm, device, config);
  return {ratio(1, tiling.tile_m) + ratio(1, tiling.vectors),  // loads per product
          filled(tiling.shape.n, tiling.tile_n()),
          filled(tiling.items(), device.units),
          ratio(1, tiling.block_rows()),               // how often weights are fetched
          ratio(1, tiling.block_n * tiling.tile_n()),  // and activations
          ratio(tiling.piece_bytes(), kBytesInL2)};
}

Plan plan(const Product& product, const Device& device, const Config& config) {
  const FloatGemm gemm(product);
  const Tiling tiling(gemm, device, config);
  const Products& products = gemm.products;
  const std::int64_t tiles_in_block = std::min<std::int64_t>(tiling.tiles_m(), tiling.block_m);

  Constants constants = gemm.constants(config);
  constants.add("kLanes", tiling.machine.lanes);
  constants.add("kTileN", tiling.tile_n());
  constants.add("kTailRows", (tiling.shape.m - 1) % tiling.tile_m + 1);
  constants.add("kPieceTerms", tiling.piece_terms());
  constants.add("kOnePiece", tiling.one_piece());
  constants.add("kGatheredRow", tiling.gathered_row());
  // For each term: enough for the block's tiles together to ask for each cache line.
  constants.add("kPrefetches", tiling.prefetches ? ceil_div(tiling.tile_n(), kLineFloats * tiles_in_block) : 0);

  const Expr panels = ceil_div(gemm.run_time_columns, tiling.tile_n());
  const Expr panel_blocks = ceil_div(gemm.run_time_columns, tiling.block_n * tiling.tile_n());
  return {.program = make_program(constants, kernel_of(product.layout)),
          .packed_layout = text::format("cpu.floats.n{}.v1", tiling.tile_n()),
          .packed_bytes = products.times(tiling.tile_n() * kFloatBytes) * panels * gemm.run_time_depth,
          .pack = {{"qtune_pack", {products.times(1) * panels}}},
          .run = {{"qtune_gemm", {products.per_row_tile(1, tiling.block_rows()) * panel_blocks}}}};
}

bool supports(const Product& product, const Device& /*device*/) {
  return product.a == Type::f32 && !is_depthwise(product);
}

}  // namespace

void add_float_gemm(std::vector<Template>& templates) {
  for (const auto& [op, layout] : float_operators()) {
    templates.push_back({.name = template_name(op->name, layout, "fma"),
                         .target = Target::cpu,
                         .op = op,
                         .layout = layout,
                         .version = version_of(1, kernel_of(layout)),
                         .supports = of_product(supports),
                         .space = of_product(space),
                         .default_config = of_product(default_config),
                         .plan = of_product(plan),
                         .features = of_product(features)});
  }
}

}  // namespace qtune::cpu
