// The host's description of depthwise.inc.
#include "base/format.h"
#include "templates/convolution.h"
#include "templates/cpu/machine.h"
#include "templates/template.h"
#include "templates/tiles.h"

namespace qtune::cpu {
namespace {

constexpr std::string_view kKernel = "templates/cpu/depthwise.inc";
constexpr int kWindowBytesInL1 = 20 << 10;

const std::vector<Knob> kKnobs{{"block_c", {1, 2, 4, 8, 16}},  // in vectors
                               {"block_w", {1, 2, 4, 8, 16}},  // in runs of pixels
                               {"tile_h", {1, 2, 4, 7, 8, 14, 16}},
                               {"pixels", {1, 2, 4, 7, 8}}};

/// The inputs of `tile` outputs along one axis.
struct Window {
  Window(const Axis& axis, std::int64_t tile) : span((tile - 1) * axis.stride + 1), tap_step(axis.dilation) {
    if (axis.dilation > span) {
      spans = axis.taps;
      tap_step = span;
    } else {
      span += (axis.taps - 1) * axis.dilation;
    }
  }

  std::int64_t size() const { return spans * span; }
  void add_to(Constants& constants, std::string_view name) const {
    constants.add_struct(name, {{"kSpans", spans}, {"kSpan", span}, {"kTapStep", tap_step}});
  }

  std::int64_t spans = 1;
  std::int64_t span;
  std::int64_t tap_step;
};

/// A config's knobs, and all that follows from them.
struct Tiling {
  Tiling(const Product& product, const Device& device, const Config& config)
      : conv(std::get<Convolution>(product.shape)),
        out(output_image(product)),
        a_bytes(bytes_of(product.a)),
        lanes(machine_of(device.isa).lanes),
        step_taps(machine_of(device.isa).group == 4 && product.w == Type::s8 && product.w_zero == ZeroPoint::none &&
                          conv.x.dilation == 1
                      ? 4
                      : 1),
        block_c(config.at("block_c")),
        pixels(config.at("pixels")),
        tile_h(config.at("tile_h")),
        tile_w(pixels * config.at("block_w")),
        y(conv.y, tile_h),
        x(conv.x, tile_w) {}

  std::int64_t steps() const { return conv.y.taps * ceil_div(conv.x.taps, step_taps); }
  std::int64_t vectors() const { return ceil_div(out.channels, lanes); }
  std::int64_t channel_blocks() const { return ceil_div(vectors(), block_c); }
  std::int64_t tiles_h() const { return ceil_div(out.height, tile_h); }
  std::int64_t tiles_w() const { return ceil_div(out.width, tile_w); }
  std::int64_t items_per_image() const { return tiles_h() * channel_blocks() * tiles_w(); }
  std::int64_t window_bytes() const { return y.size() * x.size() * lanes * 4; }

  bool streams() const { return conv.batch * conv.channels * conv.y.size * conv.x.size * a_bytes > 2 * kBytesInL2; }

  /// Inputs that are converted for each output.
  double staged() const { return ratio(tiles_h() * y.size() * tiles_w() * x.size(), out.pixels()); }

  const Convolution& conv;
  Image out;
  int a_bytes;
  int lanes;
  int step_taps;  // that one instruction takes
  int block_c, pixels, tile_h, tile_w;
  Window y, x;
};

Rejection reject(const Tiling& tiling) {
  if (tiling.window_bytes() > kMaxStackBytes) return "its window needs over 64 KiB of stack";
  if (is_half_empty(tiling.tile_h, 1, tiling.out.height) || is_half_empty(tiling.tile_w, 1, tiling.out.width) ||
      is_half_empty(tiling.block_c, 1, tiling.vectors())) {
    return "half of a tile lies outside the shape";
  }
  return std::nullopt;
}

Space space(const Product& product, const Device& device) {
  return {kKnobs, [=](const Config& config) { return reject(Tiling(product, device, config)); }};
}

/// The tile in L1 that costs the least for each output. If threads are left with work, a block is a cache line of
/// channels; or all of them where lines straddle pixels, so that no line is fetched twice.
Config default_config(const Product& product, const Device& device) {
  const auto cost = [&](const Config& config) {
    const Tiling tiling(product, device, config);
    // With under 8 sums in flight, a multiply-add waits for the one before.
    const double products = ratio(tiling.steps() * 4, tiling.pixels);
    return 2 * tiling.staged() + products / filled(tiling.out.width, tiling.pixels);
  };
  Config best{{"block_c", 1}, {"block_w", 1}, {"tile_h", 1}, {"pixels", 1}};
  const Space valid = space(product, device);
  for (std::uint64_t index = 0; index < valid.combinations() / kKnobs.front().values.size(); ++index) {
    const std::optional<Config> config = valid.at(index);
    const bool fits = config && Tiling(product, device, *config).window_bytes() <= kWindowBytesInL1;
    if (fits && cost(*config) < cost(best)) best = *config;
  }
  const Tiling tiling(product, device, best);
  const std::int64_t spare = tiling.conv.batch * tiling.items_per_image() / (kItemsPerThread * device.units);
  const std::int64_t wanted =
      tiling.out.channels % kCacheLine == 0 ? kCacheLine / tiling.lanes : 2 * tiling.vectors() - 1;
  best["block_c"] = largest_within(kKnobs, "block_c", {wanted, spare});
  return best;
}

std::vector<double> features(const Product& product, const Device& device, const Config& config) {
  const Tiling tiling(product, device, config);
  return {tiling.staged(), filled(tiling.out.width, tiling.pixels), ratio(tiling.window_bytes(), kWindowBytesInL1),
          filled(tiling.conv.batch * tiling.items_per_image(), device.units), ratio(1, tiling.tile_h * tiling.tile_w)};
}

Plan plan(const Product& product, const Device& device, const Config& config) {
  const Tiling tiling(product, device, config);
  const std::int64_t taps = tiling.conv.y.taps * tiling.conv.x.taps;

  Constants constants(product, {.n = tiling.out.channels, .k = taps}, config);
  ConvProducts(product, 1).add_to(constants);
  tiling.y.add_to(constants, "WindowY");
  tiling.x.add_to(constants, "WindowX");
  constants.add("kLanes", tiling.lanes);
  constants.add("kStreams", tiling.streams());
  constants.add("kStepTaps", tiling.step_taps);
  constants.add("kTileW", tiling.tile_w);
  constants.add("kTilesH", tiling.tiles_h());
  constants.add("kTilesW", tiling.tiles_w());
  constants.add("kChannelBlocks", tiling.channel_blocks());

  return {.program = make_program(constants, kKernel),
          .packed_layout = text::format("cpu.depthwise.c{}t{}.v1", tiling.lanes, tiling.step_taps),
          .packed_bytes = tiling.vectors() * (tiling.steps() + 1) * tiling.lanes * 4,
          .pack = {{"qtune_pack", {tiling.vectors()}}},
          .run = {{"qtune_depthwise", {Expr::named("batch") * tiling.items_per_image()}}}};
}

Template depthwise_template(Layout layout, bool of_floats) {
  const auto supports = [=](const Product& product, const Device& /*device*/) {
    return (product.a == Type::f32) == of_floats && is_depthwise(product);
  };
  return {.name = template_name("depthwise", layout, of_floats ? "fma" : "cpu"),
          .target = Target::cpu,
          .op = &conv2d_operator(),
          .layout = layout,
          .version = version_of(1, kKernel),
          .supports = of_product(supports),
          .space = of_product(space),
          .default_config = of_product(default_config),
          .plan = of_product(plan),
          .features = of_product(features)};
}

}  // namespace

void add_depthwise(std::vector<Template>& templates) {
  for (const Layout layout : kImageLayouts) templates.push_back(depthwise_template(layout, /*of_floats=*/false));
  templates.push_back(depthwise_template(Layout::nhwc, /*of_floats=*/true));
}

}  // namespace qtune::cpu
