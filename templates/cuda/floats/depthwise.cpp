// The host's description of depthwise.cuh.
#include <numeric>

#include "runtime/cuda/limits.h"
#include "templates/convolution.h"
#include "templates/template.h"

namespace qtune::cuda {
namespace {

constexpr std::string_view kKernel = "templates/cuda/floats/depthwise.cuh";
constexpr int kMostUnrolledProducts = 512;

const std::vector<Knob> kKnobs{{"threads", {32, 64, 128, 256}},
                               {"unroll", {0, 1}},  // the rows of taps
                               {"tile_w", {1, 2, 4, 7}},
                               {"vector", {1, 2, 4}}};

/// A config's knobs, and all that follows from them.
struct Tiling {
  Tiling(const Product& product, const Config& config)
      : conv(std::get<Convolution>(product.shape)),
        out(output_image(product)),
        threads(config.at("threads")),
        unroll(config.at("unroll") != 0),
        tile_w(config.at("tile_w")),
        vector(config.at("vector")) {}

  std::int64_t tiles_w() const { return ceil_div(out.width, tile_w); }
  std::int64_t threads_per_image() const { return out.height * tiles_w() * out.channels / vector; }
  std::int64_t blocks_per_image() const { return ceil_div(threads_per_image(), threads); }
  std::int64_t warps() const { return conv.batch * ceil_div(threads_per_image(), kWarpSize); }
  std::int64_t unrolled_products() const { return (unroll ? conv.y.taps : 1) * conv.x.taps * tile_w * vector; }

  const Convolution& conv;
  Image out;
  int threads;
  bool unroll;
  int tile_w, vector;
};

Rejection reject(const Tiling& tiling) {
  if (tiling.out.channels % tiling.vector != 0) return "the vector does not divide the channels";
  if (tiling.unrolled_products() > kMostUnrolledProducts) return "the unrolled loop outgrows the instruction cache";
  if (tiling.unroll && tiling.conv.y.taps == 1) return "there is one row of taps to unroll";
  if (is_half_empty(tiling.tile_w, 1, tiling.out.width) ||
      is_half_empty(tiling.threads, kWarpSize, tiling.threads_per_image())) {
    return "half of a tile lies outside the shape";
  }
  return std::nullopt;
}

Space space(const Product& product, const Device& /*device*/) {
  return {kKnobs, [=](const Config& config) { return reject(Tiling(product, config)); }};
}

/// The widest vector, and the widest tile that leaves each multiprocessor 16 warps to hide latency with.
Config default_config(const Product& product, const Device& device) {
  Config config{{"threads", kWarpSize}, {"unroll", 0}, {"tile_w", 1}, {"vector", 1}};
  const auto raise = [&](const char* knob, int value, std::int64_t fewest_warps) {
    Config raised = config;
    raised[knob] = value;
    const Tiling tiling(product, raised);
    const bool is_filled = filled(tiling.out.width, tiling.tile_w) > 0.8;
    if (!reject(tiling) && is_filled && tiling.warps() >= fewest_warps * device.units) config = std::move(raised);
  };
  for (const int vector : {2, 4}) raise("vector", vector, 0);
  raise("unroll", 1, 0);
  for (const int tile_w : {2, 4}) raise("tile_w", tile_w, 16);
  raise("threads", 64, 4);
  raise("threads", 128, 8);
  return config;
}

std::vector<double> features(const Product& product, const Device& device, const Config& config) {
  const Tiling tiling(product, config);
  return {ratio(tiling.warps(), device.units), filled(tiling.conv.batch * tiling.blocks_per_image(), device.units),
          filled(tiling.out.width, tiling.tile_w), ratio(1, tiling.tile_w * tiling.vector)};
}

Plan plan(const Product& product, const Device& /*device*/, const Config& config) {
  const Tiling tiling(product, config);
  const Convolution& conv = tiling.conv;
  const std::int64_t taps = conv.y.taps * conv.x.taps;
  const std::int64_t common = std::gcd(conv.x.stride, conv.x.dilation);

  Constants constants(product, {.n = conv.channels, .k = taps}, config);
  ConvProducts(product, 1).add_to(constants);
  constants.add("kTilesW", tiling.tiles_w());
  constants.add("kBlocksPerImage", tiling.blocks_per_image());
  // A tap meets the input that was loaded so many taps earlier, for the pixel so many further on.
  constants.add("kReuseTaps", conv.x.stride / common);
  constants.add("kReusePixels", conv.x.dilation / common);

  return {.program = make_program(constants, kKernel),
          .packed_layout = "cuda.floats.depthwise.v1",
          .packed_bytes = taps * conv.channels * bytes_of(Type::f32),
          .pack = {{"qtune_pack", {ceil_div(taps * conv.channels, tiling.threads)}, tiling.threads}},
          .run = {{"qtune_depthwise", {Expr::named("batch") * tiling.blocks_per_image()}, tiling.threads}}};
}

bool supports(const Product& product, const Device& device) {
  return device.sm >= 61 && product.a == Type::f32 && is_depthwise(product);
}

}  // namespace

void add_float_depthwise(std::vector<Template>& templates) {
  templates.push_back({.name = template_name("depthwise", Layout::nhwc, "ffma"),
                       .target = Target::cuda,
                       .op = &conv2d_operator(),
                       .layout = Layout::nhwc,
                       .version = version_of(1, kKernel),
                       .supports = of_product(supports),
                       .space = of_product(space),
                       .default_config = of_product(default_config),
                       .plan = of_product(plan),
                       .features = of_product(features)});
}

}  // namespace qtune::cuda
