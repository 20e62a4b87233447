// The host's description of mma.cuh.
#include "templates/cuda/attention/blocks.h"

namespace qtune::cuda {
namespace {

constexpr int kFragmentRows = 8;
constexpr int kKeyGroup = 16;  // the depth of an mma
constexpr int kMostThreads = 512;
constexpr int kMostOwnScores = 64;    // more would only make code, which is unrolled over them
constexpr int kAlwaysKeptKeys = 256;  // some config keeps this many at any depth

/// A config's knobs, and all that follows from them.
struct Tiling {
  Tiling(const Attention& workload, const Config& config)
      : attention(workload),
        warp_m(config.at("warp_m")),
        warp_n(config.at("warp_n")),
        warps_m(config.at("warps_m")),
        warps_n(config.at("warps_n")) {}

  int threads() const { return kWarpSize * warps_m * warps_n; }
  std::int64_t tile_m() const { return warps_m * warp_m; }
  std::int64_t tile_n() const { return warps_n * warp_n; }
  std::int64_t own_scores() const { return warp_m * warp_n / kWarpSize; }
  std::int64_t own_sums() const { return warp_m * row_chunks(attention) * kChunkBytes / kWarpSize; }
  std::int64_t own_chunks() const { return fetched_chunks(attention, threads(), tile_n()); }
  bool is_kept() const { return attention.n <= tile_n(); }
  std::int64_t key_tiles() const { return ceil_div(attention.n, tile_n()); }

  /// mma.cuh draws both uses.
  std::int64_t shared_bytes() const {
    const std::int64_t pitch = row_pitch(attention);
    const std::int64_t warp_rows = warps_n * tile_m();
    return std::max((tile_m() + tile_n()) * pitch + warp_rows * (4 + 8), warp_rows * 4 * pitch);
  }

  std::int64_t registers() const {
    const std::int64_t masks = attention.masks == Masks::keys ? warp_n / 4 : own_scores();
    return own_scores() + masks + own_sums() * 5 / 4 + 4 * own_chunks() + 48;
  }

  std::int64_t instructions() const {
    const std::int64_t operands = warp_n / kFragmentRows * row_chunks(attention);  // fragments of key, or of v
    const std::int64_t product = operands * (2 * warp_m / kFragmentRows + 1) + 6 * own_chunks();
    const std::int64_t scoring = product + 5 * own_scores() + warp_n / 2;
    const std::int64_t weighing = 12 * own_scores();
    const std::int64_t rest = 7 * own_scores() + product;
    const std::int64_t each_tile = is_kept() ? scoring + weighing + rest : 3 * scoring + 2 * weighing + rest;
    const std::int64_t once = 200 + warp_m * (8 + warps_n / 2) + own_sums() * (2 + 16 / warps_n);
    return once + key_tiles() * each_tile;
  }

  const Attention& attention;
  int warp_m, warp_n, warps_m, warps_n;
};

Rejection reject(const Attention& attention, const Device& /*device*/, const Config& config) {
  const Tiling tiling(attention, config);
  if (tiling.threads() > kMostThreads) return "it has too many warps";
  if (tiling.own_scores() > kMostOwnScores) return "a thread has too many scores";
  if (is_half_empty(tiling.tile_m(), kFragmentRows, attention.m)) return "half of a tile lies outside the shape";
  const bool is_wider_than_needed = tiling.warp_n > kKeyGroup
                                        ? tiling.warps_n * (tiling.warp_n - kKeyGroup) >= attention.n
                                        : is_half_empty(tiling.tile_n(), kKeyGroup, attention.n);
  if (is_wider_than_needed) return "a smaller tile holds all keys too";
  if (!tiling.is_kept() && attention.n <= kAlwaysKeptKeys) return "it streams a row that registers could keep";
  return std::nullopt;
}

AttentionBlock block(const Attention& attention, const Device& /*device*/, const Config& config) {
  const Tiling tiling(attention, config);
  return {.threads = tiling.threads(),
          .tile_m = tiling.tile_m(),
          .tile_n = tiling.tile_n(),
          .shared_bytes = tiling.shared_bytes(),
          .registers = tiling.registers(),
          .instructions = tiling.instructions(),
          .tiles = tiling.is_kept() ? 2 : 4 * tiling.key_tiles()};
}

void add_constants(const Attention& attention, const Device& /*device*/, const Config& config, Constants& constants) {
  const Tiling tiling(attention, config);
  constants.add("kTileN", tiling.tile_n());
  constants.add("kKeepsRows", tiling.is_kept());
}

bool supports(const Attention& attention, const Device& device) { return is_8bit(attention.qkv) && device.sm >= 75; }

}  // namespace

void add_attention_mma(std::vector<Template>& templates) {
  static const AttentionKernel kKernel{.name = "attention_mma",
                                       .path = "templates/cuda/attention/mma.cuh",
                                       .knobs = {{"warp_m", {8, 16, 32}},
                                                 {"warp_n", {16, 32, 48, 64, 80, 96, 112, 128}},
                                                 {"warps_m", {1, 2, 3, 4, 6, 8}},
                                                 {"warps_n", {1, 2, 4, 8}}},
                                       .supports = supports,
                                       .reject = reject,
                                       .block = block,
                                       .add_constants = add_constants};
  templates.push_back(attention_template(kKernel));
}

}  // namespace qtune::cuda
