// The host's description of depthwise.cuh.
#include <bit>
#include <numeric>

#include "runtime/cuda/limits.h"
#include "templates/convolution.h"
#include "templates/cuda/gemm/core.h"

namespace qtune::cuda {
namespace {

constexpr std::string_view kKernel = "templates/cuda/depthwise.cuh";
constexpr int kWidestVector = 16;
constexpr std::int64_t kUsualBand = 64;
constexpr std::int64_t kWidestBand = 160;
constexpr int kMostUnrolledProducts = 1024;

const std::vector<Knob> kKnobs{{"threads", {32, 64, 128, 256}},
                               {"unroll", {0, 1}},  // the rows of taps
                               {"tile_h", {1, 2, 4, 7}},
                               {"tile_w", {1, 2, 4, 7}},
                               {"vector", {1, 4, 8, kWidestVector}}};

/// A config's knobs, and all that follows from them.
struct Tiling {
  Tiling(const Product& product, const Config& config)
      : conv(std::get<Convolution>(product.shape)),
        out(output_image(product)),
        passes(product.w_zero == ZeroPoint::none ? 1 : 2),
        threads(config.at("threads")),
        unroll(config.at("unroll") != 0),
        tile_h(config.at("tile_h")),
        tile_w(config.at("tile_w")),
        vector(config.at("vector")) {}

  std::int64_t tiles_h() const { return ceil_div(out.height, tile_h); }
  std::int64_t tiles_w() const { return ceil_div(out.width, tile_w); }
  std::int64_t band_channels() const { return out.block > kWidestBand ? kUsualBand : out.block; }
  std::int64_t band_vectors() const { return ceil_div(std::min(band_channels(), out.channels), vector); }
  std::int64_t bands() const { return ceil_div(out.channels, band_channels()); }
  std::int64_t busy_band_threads() const { return tiles_h() * tiles_w() * band_vectors(); }
  std::int64_t threads_per_image() const { return bands() * busy_band_threads(); }

  /// Padded, so that a band is whole blocks or a block whole bands.
  std::int64_t band_threads() const {
    return std::min<std::int64_t>(static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(busy_band_threads())),
                                  round_up(busy_band_threads(), threads));
  }
  std::int64_t block_channels() const { return std::min(bands(), ceil_div(threads, band_threads())) * band_channels(); }
  std::int64_t blocks_per_image() const { return ceil_div(bands() * band_threads(), threads); }
  std::int64_t unrolled_products() const { return (unroll ? conv.y.taps : 1) * conv.x.taps * tile_w * vector * passes; }

  /// An estimate: sums, the channels' scales, the inputs in flight, and the rest.
  int registers() const { return vector * (passes * tile_w + 4) + 2 * tile_w * (vector + 3) / 4 + 32; }

  const Convolution& conv;
  Image out;
  int passes;  // dp4a for each product
  int threads;
  bool unroll;
  int tile_h, tile_w, vector;
};

Rejection reject(const Tiling& tiling) {
  if (tiling.out.block % tiling.vector != 0) return "the layout keeps no such vector of channels together";
  if (tiling.registers() > 168) return "its registers would spill";
  if (tiling.unrolled_products() > kMostUnrolledProducts) return "the unrolled loop outgrows the instruction cache";
  if (tiling.unroll && tiling.conv.y.taps == 1) return "there is one row of taps to unroll";
  if (is_half_empty(tiling.tile_h, 1, tiling.out.height) || is_half_empty(tiling.tile_w, 1, tiling.out.width) ||
      is_half_empty(tiling.threads, kWarpSize, tiling.threads_per_image())) {
    return "half of a tile lies outside the shape";
  }
  return std::nullopt;
}

Space space(const Product& product, const Device& /*device*/) {
  return {kKnobs, [=](const Config& config) { return reject(Tiling(product, config)); }};
}

/// The widest vector that leaves each multiprocessor a warp, and the largest tile that leaves it 16 to hide latency
/// with. Where a pixel has less than a sector, a tile of pixels would leave gaps between the lanes' accesses.
Config default_config(const Product& product, const Device& device) {
  const Image out = output_image(product);
  Config config{{"threads", kWarpSize}, {"unroll", 0}, {"tile_h", 1}, {"tile_w", 1}, {"vector", 1}};
  const auto raise = [&](const char* knob, int value, std::int64_t fewest_warps) {
    Config raised = config;
    raised[knob] = value;
    const Tiling tiling(product, raised);
    const std::int64_t warps = tiling.conv.batch * tiling.threads_per_image() / kWarpSize;
    if (!reject(tiling) && warps >= fewest_warps * device.units) config = std::move(raised);
  };
  raise("vector", 4, 0);
  raise("vector", 8, 1);
  raise("vector", kWidestVector, 1);
  raise("unroll", 1, 0);
  for (const auto& [knob, value] : {std::pair{"tile_w", 2}, {"tile_w", 4}, {"tile_h", 2}, {"tile_h", 4}}) {
    const std::int64_t size = knob == std::string_view("tile_w") ? out.width : out.height;
    if (out.block >= kSectorBytes && filled(size, value) > 0.8) raise(knob, value, 16);
  }
  raise("threads", 64, 4);
  raise("threads", 128, 8);
  return config;
}

std::vector<double> features(const Product& product, const Device& device, const Config& config) {
  const Tiling tiling(product, config);
  const std::int64_t blocks = tiling.conv.batch * tiling.blocks_per_image();
  return {ratio(blocks * tiling.threads / kWarpSize, device.units), filled(blocks, device.units),
          filled(tiling.out.height, tiling.tile_h) * filled(tiling.out.width, tiling.tile_w),
          ratio(1, tiling.tile_w * tiling.vector), ratio(tiling.registers(), kMaxRegistersPerThread)};
}

Plan plan(const Product& product, const Device& /*device*/, const Config& config) {
  const Tiling tiling(product, config);
  const Convolution& conv = tiling.conv;
  const std::int64_t taps = conv.y.taps * conv.x.taps;
  const std::int64_t packed_channels = round_up(conv.channels, kWidestVector);
  const std::int64_t common = std::gcd(conv.x.stride, conv.x.dilation);

  Constants constants(product, {.n = conv.channels, .k = taps}, config);
  ConvProducts(product, 1).add_to(constants);
  constants.add("kPackedChannels", packed_channels);
  constants.add("kTilesH", tiling.tiles_h());
  constants.add("kTilesW", tiling.tiles_w());
  constants.add("kBandChannels", tiling.band_channels());
  constants.add("kBandVectors", tiling.band_vectors());
  constants.add("kBandThreads", tiling.band_threads());
  constants.add("kBlockChannels", tiling.block_channels());
  constants.add("kBlocksPerImage", tiling.blocks_per_image());
  // A tap meets the input that was loaded so many taps earlier, for the pixel so many further on.
  constants.add("kReuseTaps", conv.x.stride / common);
  constants.add("kReusePixels", conv.x.dilation / common);

  return {.program = make_program(constants, kKernel),
          .packed_layout = "cuda.depthwise.v1",
          .packed_bytes = taps * packed_channels + 4 * conv.channels,
          .pack = {{"qtune_pack", {ceil_div(packed_channels, tiling.threads)}, tiling.threads}},
          .run = {{"qtune_depthwise",
                   {Expr::named("batch") * tiling.blocks_per_image()},
                   tiling.threads,
                   static_cast<int>(3 * 4 * tiling.block_channels())}}};
}

bool supports(const Product& product, const Device& device) {
  return device.sm >= 61 && is_8bit(product.a) && is_depthwise(product);
}

}  // namespace

void add_depthwise(std::vector<Template>& templates) {
  for (const Layout layout : kImageLayouts) {
    templates.push_back({.name = template_name("depthwise", layout, "dp4a"),
                         .target = Target::cuda,
                         .op = &conv2d_operator(),
                         .layout = layout,
                         .version = version_of(1, kKernel),
                         .supports = of_product(supports),
                         .space = of_product(space),
                         .default_config = of_product(default_config),
                         .plan = of_product(plan),
                         .features = of_product(features)});
  }
}

}  // namespace qtune::cuda
