// The host's description of ffma.cuh.
#include "templates/cuda/attention/blocks.h"

namespace qtune::cuda {
namespace {

constexpr int kRealBytes = 4;
constexpr int kBanks = 32;
constexpr int kFewestLanes = 4;
constexpr int kSmallestTileN = 16;
constexpr int kMostOwnScores = 64;
constexpr int kUnrolledProducts = 256;  // in a turn of either product's loop, so that loads run ahead of them
constexpr int kMostUnroll = kSmallestTileN / 4;
constexpr int kSharedLoadCost = 4;  // of a chunk, in FFMAs: four schedulers take turns at one shared memory

/// A config's knobs, and all that follows from them.
struct Tiling {
  Tiling(const Attention& workload, const Device& device, const Config& config)
      : attention(workload),
        most_shared_bytes(max_shared_bytes(device.sm)),
        warps(config.at("warps")),
        lanes(config.at("lanes")),
        rows(config.at("rows")),
        tile_n(config.at("tile_n")) {}

  int threads() const { return kWarpSize * warps; }
  std::int64_t tile_m() const { return threads() / lanes * rows; }
  std::int64_t own_keys() const { return tile_n / lanes; }
  std::int64_t output_chunks() const { return ceil_div(row_chunks(attention), lanes); }
  std::int64_t key_tiles() const { return ceil_div(attention.n, tile_n); }

  /// In chunks of the depth, and in fours of keys.
  int unroll() const {
    const std::int64_t products = 4 * rows * std::max(own_keys(), 4 * output_chunks());
    return products <= kUnrolledProducts / kMostUnroll ? kMostUnroll : (products <= kUnrolledProducts ? 2 : 1);
  }

  std::int64_t scores_pitch(std::int64_t keys) const { return kRealBytes * (round_up(keys - lanes, kBanks) + lanes); }
  std::int64_t shared_bytes(std::int64_t keys) const {
    return (tile_m() + tile_n) * row_pitch(attention) + tile_m() * scores_pitch(keys);
  }
  bool is_kept() const { return shared_bytes(key_tiles() * tile_n) <= most_shared_bytes; }
  std::int64_t kept_keys() const { return is_kept() ? key_tiles() * tile_n : tile_n; }

  std::int64_t registers() const {
    const std::int64_t masks = attention.masks == Masks::keys ? own_keys() : rows * own_keys();
    return rows * (own_keys() + 4 * output_chunks() + 8) + masks + 4 * fetched_chunks(attention, threads(), tile_n) +
           56;
  }

  std::int64_t instructions() const {
    const auto product = [](std::int64_t turns, std::int64_t multiply_adds, std::int64_t loads) {
      return turns * (multiply_adds + kSharedLoadCost * loads);
    };
    const std::int64_t loading = 30 + 10 * fetched_chunks(attention, threads(), tile_n);
    const std::int64_t scoring =
        loading + product(row_chunks(attention), 4 * rows * own_keys(), rows + own_keys()) + 6 * rows * own_keys();
    const std::int64_t mixing =
        loading + 20 * rows * own_keys() + product(tile_n / 4, 16 * rows * output_chunks(), rows + 4 * output_chunks());
    return 200 + rows * (50 + 20 * output_chunks()) + key_tiles() * ((is_kept() ? 1 : 2) * scoring + mixing);
  }

  const Attention& attention;
  int most_shared_bytes;
  int warps, lanes, rows, tile_n;
};

Rejection reject(const Attention& attention, const Device& device, const Config& config) {
  const Tiling tiling(attention, device, config);
  if (tiling.rows * tiling.own_keys() > kMostOwnScores) return "a thread has too many scores";
  if (is_half_empty(tiling.tile_m(), kWarpSize / kFewestLanes, attention.m) ||
      is_half_empty(tiling.tile_n, kSmallestTileN, attention.n) ||
      is_half_empty(tiling.lanes, kFewestLanes, row_chunks(attention))) {
    return "half of a tile lies outside the shape";
  }
  return std::nullopt;
}

AttentionBlock block(const Attention& attention, const Device& device, const Config& config) {
  const Tiling tiling(attention, device, config);
  return {.threads = tiling.threads(),
          .tile_m = tiling.tile_m(),
          .tile_n = tiling.tile_n,
          .shared_bytes = tiling.shared_bytes(tiling.kept_keys()),
          .registers = tiling.registers(),
          .instructions = tiling.instructions(),
          .tiles = (tiling.is_kept() ? 2 : 3) * tiling.key_tiles()};
}

void add_constants(const Attention& attention, const Device& device, const Config& config, Constants& constants) {
  const Tiling tiling(attention, device, config);
  constants.add("kKeptKeys", tiling.kept_keys());
  constants.add("kScoresPitch", tiling.scores_pitch(tiling.kept_keys()));
  constants.add("kUnroll", tiling.unroll());
}

bool supports(const Attention& attention, const Device& device) {
  return attention.qkv == Type::f32 && device.sm >= 61;
}

}  // namespace

void add_attention_ffma(std::vector<Template>& templates) {
  static const AttentionKernel kKernel{.name = "attention_ffma",
                                       .path = "templates/cuda/attention/ffma.cuh",
                                       .knobs = {{"warps", {1, 2, 4, 8}},
                                                 {"lanes", {kFewestLanes, 8, 16}},
                                                 {"rows", {1, 2, 3, 4, 6, 8}},
                                                 {"tile_n", {kSmallestTileN, 32, 64, 128}}},
                                       .supports = supports,
                                       .reject = reject,
                                       .block = block,
                                       .add_constants = add_constants};
  templates.push_back(attention_template(kKernel));
}

}  // namespace qtune::cuda
