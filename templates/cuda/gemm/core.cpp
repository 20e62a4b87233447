#include "templates/cuda/gemm/core.h"

#include <algorithm>
#include <array>
#include <bit>

#include "templates/cuda/gemm/tiling.h"

namespace qtune::cuda {
namespace {

constexpr int kPackThreads = 256;
constexpr int kReduceThreads = 128;
constexpr int kReduceColumns = 128;
constexpr int kSmallestTile = 16;
constexpr int kShortestTileK = 32;
constexpr std::int64_t kMostSplitBlocks = 8;   // for each multiprocessor
constexpr std::int64_t kUnorderedBlocks = 4;   // likewise
constexpr std::int64_t kShortestSplit = 2048;  // of a default, which pays for a second launch

Config with(Config config, Config changes) {
  changes.merge(config);
  return changes;
}

Rejection why_it_cannot_run(const Tiling& tiling) {
  if (tiling.warp_m() < 16 || tiling.warp_n() < 16) return "a warp's tile is under 16 x 16";
  if (tiling.warp_n() > 128) return "a warp's tile is over 128 wide";
  if (tiling.steps() == 0) return "a slice of tile_k is shorter than one instruction";
  if (tiling.threads() > 512) return "the block has over 512 threads";
  if (tiling.registers() > std::min(kMaxRegistersPerThread, kMaxRegistersPerBlock / tiling.threads())) {
    return "its registers would spill";
  }
  if (tiling.shared_bytes() > max_shared_bytes(tiling.device.sm))
    return "it needs more shared memory than the card has";
  if ((tiling.split_k - 1) * tiling.tiles_per_split() >= tiling.tiles_k()) return "the last split of K is empty";
  if (tiling.launches > tiling.split_k) return "a second launch has nothing to add up";
  if (tiling.gemm.packs() && tiling.gemm.packed_k() % tiling.tile_k != 0)
    return "tile_k does not divide the packed rows";
  if (tiling.tiles_n() % tiling.group_n != 0) return "group_n does not divide the columns of tiles";
  if (tiling.tiles_n() / tiling.group_n > kMaxGridYZ) return "the grid is too tall";
  if (tiling.split_k > 1 && ceil_div(tiling.shape.n, kReduceColumns) > kMaxGridYZ) return "the grid is too tall";
  return std::nullopt;
}

Rejection why_it_cannot_win(const Tiling& tiling) {
  if (is_half_empty(tiling.tile_m, kSmallestTile, tiling.shape.m) ||
      is_half_empty(tiling.tile_n, kSmallestTile, tiling.shape.n) ||
      is_half_empty(tiling.tile_k, kShortestTileK, tiling.shape.k)) {
    return "half of a tile lies outside the shape";
  }
  if (tiling.stages > tiling.tiles_per_split() + 1) {
    return "there are more stages than tiles to fill them";
  }
  if (tiling.a_chunks() + tiling.w_chunks() > 16 || tiling.a_chunks() > tiling.gemm.a.most_chunks) {
    return "too few threads move the tile";
  }
  if (tiling.math == Math::dp4a && tiling.steps() * tiling.sums_per_thread() > 256) {
    return "the unrolled loop outgrows the instruction cache";
  }
  if (tiling.split_k > 1 && tiling.blocks() > kMostSplitBlocks * tiling.device.units) {
    return "the card is full without splitting K so far";
  }
  if (tiling.group_n > 1 && tiling.output_tiles() <= kUnorderedBlocks * tiling.device.units) {
    return "the order of blocks cannot matter when they all run at once";
  }
  return std::nullopt;
}

Rejection why_it_is_pruned(const Tiling& tiling) {
  const std::int64_t smallest_tiles =
      tiling.gemm.products.count * ceil_div(tiling.shape.m, kSmallestTile) * ceil_div(tiling.shape.n, kSectorBytes);
  if (2 * tiling.blocks() <= std::min<std::int64_t>(tiling.device.units, smallest_tiles)) {
    return "it leaves half of the card idle";
  }
  if (tiling.register_budget() > kMaxRegistersPerBlock / tiling.threads()) return "its registers may spill";
  return std::nullopt;
}

/// A block's tile and its warps, from the fewest bytes per multiply-add to the most blocks. The smaller a tile, the
/// deeper, which keeps as many bytes in flight and as much math between two barriers.
struct Rung {
  int tile_m, tile_n, tile_k, warps_m, warps_n, warps_k;
};
constexpr std::array<Rung, 7> kLadder{{
    {128, 128, 64, 2, 2, 1},
    {64, 128, 64, 2, 2, 1},
    {64, 64, 128, 2, 2, 1},
    {64, 64, 64, 2, 2, 1},
    {32, 64, 128, 1, 2, 2},
    {32, 32, 256, 1, 1, 4},
    {16, 32, 256, 1, 1, 4},
}};

/// A rung, cut down to the shape. Warps that a narrow tile has no columns for take rows.
Config config_of(const Rung& rung, const Gemm& gemm, const Device& device) {
  const Dense& shape = gemm.products.shape;
  const auto fit = [](int tile, int smallest, std::int64_t size) {
    return static_cast<int>(std::clamp<std::uint64_t>(std::bit_ceil<std::uint64_t>(size), smallest, tile));
  };
  const int tile_m = fit(rung.tile_m, kSmallestTile, shape.m);
  const int tile_n = fit(rung.tile_n, kSmallestTile, shape.n);
  int tile_k = fit(rung.tile_k, kShortestTileK, shape.k);
  while (tile_k > kShortestTileK &&
         (filled(round_up(shape.k, kShortestTileK), tile_k) < gemm.a.least_fill || gemm.packed_k() % tile_k != 0)) {
    tile_k /= 2;
  }
  const int warps_n = std::clamp(tile_n / 32, 1, rung.warps_n);
  const int least_slice = tile_k < shape.k ? 64 : kShortestTileK;  // in a loop, a shorter one is mostly overhead
  const int stages = has_async_copy(device) ? (tile_k > 128 ? 3 : 4) : 2;
  return {{"tile_m", tile_m},
          {"tile_n", tile_n},
          {"tile_k", tile_k},
          {"warps_m", std::clamp(tile_m / 32, 1, std::min(rung.warps_m * rung.warps_n / warps_n, 4))},
          {"warps_n", warps_n},
          {"warps_k", std::clamp(tile_k / least_slice, 1, rung.warps_k)},
          {"stages", static_cast<int>(std::min<std::int64_t>(stages, ceil_div(shape.k, tile_k) + 1))},
          {"split_k", 1},
          {"launches", 1},
          {"group_n", 1}};
}

bool supports(Math math, const Gemm& gemm, const Device& device) {
  // Columns of tiles lie along the grid's y, which the default's widest rung must fit.
  return device.sm >= (math == Math::mma ? 75 : 61) && gemm.products.shape.n <= std::int64_t{kMaxGridYZ} * 64;
}

/// Values that no config of the shape could have are left out, so that few combinations are drawn in vain. Splits of K
/// and groups of columns are laid out at compile time, so run-time sizes have none.
std::vector<Knob> knobs(const Gemm& gemm, const Device& device) {
  const auto up_to = [](std::int64_t most, std::vector<int> values) {
    values.erase(std::upper_bound(values.begin() + 1, values.end(), most), values.end());
    return values;
  };
  const auto [m, n, k] = gemm.products.shape;
  const auto tiles = [&](int side) { return gemm.products.count * ceil_div(m, side) * ceil_div(n, side); };
  const std::int64_t splits =
      gemm.packs() ? std::min(ceil_div(k, kShortestTileK), kMostSplitBlocks * device.units / tiles(256)) : 1;
  const bool has_order = gemm.packs() && tiles(kSmallestTile) > kUnorderedBlocks * device.units;
  return {{"split_k", up_to(splits, {1, 2, 3, 4, 6, 8, 12, 16})},
          {"launches", up_to(splits, {1, 2})},
          {"group_n", up_to(has_order ? ceil_div(n, kSmallestTile) : 1, {1, 2, 4, 8})},
          {"tile_m", up_to(2 * m - 1, {16, 32, 64, 128, 256})},
          {"tile_n", up_to(2 * n - 1, {16, 32, 64, 128, 256})},
          {"tile_k", up_to(2 * k - 1, {32, 64, 128, 256})},
          {"warps_m", up_to(m / 8, {1, 2, 4})},
          {"warps_n", up_to(n / 8, {1, 2, 4, 8})},
          {"warps_k", {1, 2, 4}},
          {"stages", has_async_copy(device) ? std::vector{2, 3, 4, 6} : std::vector{1, 2}}};
}

Space space(Math math, const Gemm& gemm, const Device& device) {
  return {knobs(gemm, device), [=](const Config& config) {
            const Tiling tiling(math, gemm, device, config);
            Rejection reason = why_it_cannot_run(tiling);
            if (!reason) reason = why_it_cannot_win(tiling);
            return reason ? reason : why_it_is_pruned(tiling);
          }};
}

/// The first valid rung that gives every multiprocessor a block, or else the last. Then a deep K is split as far as
/// blocks are lacking, in two launches; and columns are grouped where not all blocks run at once.
Config default_config(Math math, const Gemm& gemm, const Device& device) {
  const Space valid = space(math, gemm, device);
  Config chosen;
  const auto fills_card = [&] {
    return !chosen.empty() && Tiling(math, gemm, device, chosen).blocks() >= device.units;
  };
  const auto choose = [&](Config config) {
    if (!valid.why_invalid(config)) chosen = std::move(config);
  };
  for (const Rung& rung : kLadder) {
    if (!fills_card()) choose(config_of(rung, gemm, device));
  }
  for (int split_k = 2; !fills_card() && split_k * kShortestSplit <= gemm.products.shape.k && split_k <= 16;
       split_k *= 2) {
    choose(with(chosen, {{"split_k", split_k}, {"launches", 2}}));
  }
  for (const int group_n : {2, 4, 8}) choose(with(chosen, {{"group_n", group_n}}));
  return chosen;
}

/// Blocks that pass data within a launch rely on fences, and only a run on the card has put those to the test.
Config with_splits_in_two_launches(Config config) {
  const bool splits = config.contains("split_k") && config.at("split_k") > 1;
  if (splits && config.contains("launches") && config.at("launches") == 1) config["launches"] = 2;
  return config;
}

std::vector<double> features(const Tiling& tiling) {
  const auto [m, n, k] = tiling.shape;
  const int units = tiling.device.units;
  return {
      ratio(tiling.blocks(), units * tiling.resident_blocks()),                                          // waves
      filled(tiling.blocks(), units),                                                                    // balance
      ratio(tiling.busy_blocks() * tiling.threads(), kWarpSize * max_resident_warps(tiling.device.sm)),  // occupancy
      ratio(1, tiling.tile_m) + ratio(1, tiling.tile_n),      // L2 bytes per multiply-add
      ratio(1, tiling.warp_m()) + ratio(1, tiling.warp_n()),  // shared bytes, likewise
      filled(m, tiling.tile_m) * filled(n, tiling.tile_n) * filled(k, tiling.tile_k * tiling.split_k),
      ratio(1, tiling.tiles_per_split()),  // the weight of prologue and epilogue
  };
}

Constants constants_of(const Tiling& tiling, const Product& product, const Config& config) {
  Constants constants(product, tiling.shape, config);
  constants.add("kTensorCores", tiling.math == Math::mma);
  constants.add("kAsyncCopy", has_async_copy(tiling.device));
  constants.add("kThreads", tiling.threads());
  constants.add("kStepChunks", tiling.step_chunks());
  constants.add("kTilesPerSplit", tiling.tiles_per_split());
  constants.add("kStageBytes", tiling.stage_bytes());
  constants.add("kPassFragments", tiling.pass_fragments());
  constants.add("kColumnsOffset", tiling.pass_bytes(tiling.pass_fragments()));
  constants.add("kPartialN", tiling.partial_n());
  constants.add("kLineWords", tiling.line_words());
  constants.add("kResidentBlocks", tiling.busy_blocks());
  constants.add("kReduceThreads", kReduceThreads);
  return constants;
}

Plan plan(const GemmOperator& kernel, const Tiling& tiling, const Product& product, const Config& config) {
  const Products& products = tiling.gemm.products;
  const std::int64_t n = tiling.shape.n;
  Constants constants = constants_of(tiling, product, config);
  kernel.add_constants(product, constants);

  const Expr columns =
      tiling.gemm.packs() ? tiling.tiles_n() / tiling.group_n : ceil_div(Expr::named("n"), tiling.tile_n);
  Plan plan = packing_plan(product, tiling.gemm, constants, kernel.path);
  plan.run = {{.kernel = std::string(kernel.entry),
               .grid = {products.per_row_tile(tiling.group_n, tiling.tile_m), columns, tiling.split_k},
               .threads = tiling.threads(),
               .shared_bytes = tiling.shared_bytes()}};
  if (tiling.split_k > 1) plan.workspace_bytes = products.per_row_tile(tiling.line_words() * 4, 1);
  if (tiling.launches == 2) {
    plan.run.push_back({"qtune_reduce",
                        {products.per_row_tile(1, kReduceThreads / kWarpSize), ceil_div(n, kReduceColumns)},
                        kReduceThreads});
  }
  return plan;
}

}  // namespace

Plan packing_plan(const Product& product, const Gemm& gemm, Constants& constants, std::string_view kernel) {
  constants.add("kPacked", gemm.packs());
  constants.add("kConstantWeights", product.constant_weights);
  constants.add("kPackedK", gemm.packed_k());
  constants.add("kPackThreads", kPackThreads);
  Plan plan{.program = make_program(constants, kernel)};
  if (!gemm.packs()) return plan;
  const std::int64_t n = gemm.products.shape.n;
  plan.packed_layout = gemm.packed_layout;
  plan.packed_bytes = gemm.products.times(n * (gemm.packed_k() + 4));
  plan.pack = {{"qtune_pack", {gemm.products.times(ceil_div(n, kWarpSize))}, kPackThreads}};
  return plan;
}

Template gemm_template(const GemmOperator& kernel, const Operator* op, Layout layout, Math math) {
  const auto of_gemm = [=](auto function) {
    return of_product(
        [=](const Product& product, const Device& device) { return function(math, kernel.describe(product), device); });
  };
  return {.name = template_name(op->name, layout, math == Math::mma ? "mma" : "dp4a"),
          .target = Target::cuda,
          .op = op,
          .layout = layout,
          .version = version_of(1, kernel.path),
          .supports = of_product([=](const Product& product, const Device& device) {
            return is_8bit(product.a) && supports(math, kernel.describe(product), device);
          }),
          .space = of_gemm(space),
          .default_config = of_gemm(default_config),
          .plan = of_product([=](const Product& product, const Device& device, const Config& config) {
            return plan(kernel, Tiling(math, kernel.describe(product), device, config), product, config);
          }),
          .features = of_product([=](const Product& product, const Device& device, const Config& config) {
            return features(Tiling(math, kernel.describe(product), device, config));
          }),
          .for_other_device = with_splits_in_two_launches};
}

}  // namespace qtune::cuda
