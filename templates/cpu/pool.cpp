// The host's description of pool.inc.
#include "templates/pool.h"

#include <bit>

#include "templates/cpu/machine.h"
#include "templates/template.h"
#include "templates/tiles.h"

namespace qtune::cpu {
namespace {

constexpr std::string_view kKernel = "templates/cpu/pool.inc";
constexpr int kFewestLanes = 8;  // that x86's narrowing of vectors takes

const std::vector<Knob> kKnobs{{"block_c", {1, 2, 4, 8, 16, 32}},  // in blocks of vectors
                               {"tile_w", {1, 2, 4, 8, 16, 32, 64, 128}},
                               {"vectors", {1, 2, 3, 4, 6, 8}}};

/// A config's knobs, and all that follows from them.
struct Tiling {
  Tiling(const Pooling& pooling, const Device& device, const Config& config)
      : pool(pooling),
        out(pooling.output_image()),
        machine(machine_of(device.isa)),
        block_c(config.at("block_c")),
        tile_w(config.at("tile_w")),
        vectors(config.at("vectors")) {}

  int lanes() const { return pool.channels < machine.lanes ? std::min(machine.lanes, kFewestLanes) : machine.lanes; }

  /// The channels in a vector. Only a maximum of bytes needs no 32-bit lanes.
  std::int64_t width() const {
    if (pool.kind != PoolKind::max || pool.a == Type::f32) return lanes();
    return std::min(4 * machine.lanes, static_cast<int>(std::bit_floor<std::uint32_t>(pool.channels)));
  }

  std::int64_t channel_vectors() const { return ceil_div(pool.channels, width()); }
  std::int64_t channel_blocks() const { return ceil_div(channel_vectors(), vectors); }
  std::int64_t items_per_image() const {
    return out.height * ceil_div(out.width, tile_w) * ceil_div(channel_blocks(), block_c);
  }

  const Pooling& pool;
  Image out;
  Machine machine;
  int block_c, tile_w, vectors;
};

Rejection reject(const Tiling& tiling) {
  if (2 * tiling.vectors + 4 > tiling.machine.registers) return "its registers would spill";
  if (tiling.vectors > tiling.channel_vectors()) return "the block is wider than the channels";
  if (is_half_empty(tiling.block_c, 1, tiling.channel_blocks()) || is_half_empty(tiling.tile_w, 1, tiling.out.width)) {
    return "a smaller item covers as much";
  }
  return std::nullopt;
}

Space space(const Pooling& pool, const Device& device) {
  return {kKnobs, [=](const Config& config) { return reject(Tiling(pool, device, config)); }};
}

/// The widest block that repeats few vectors, and the largest item that leaves each thread a few.
Config default_config(const Pooling& pool, const Device& device) {
  Config config{{"block_c", 1}, {"tile_w", 1}, {"vectors", 1}};
  const std::int64_t fewest_items = device.units > 1 ? kItemsPerThread * device.units : 1;
  for (const Knob& knob : {kKnobs[2], kKnobs[0], kKnobs[1]}) {
    for (const int value : knob.values) {
      Config raised = config;
      raised[knob.name] = value;
      const Tiling tiling(pool, device, raised);
      const bool has_items = knob.name == "vectors" || pool.batch * tiling.items_per_image() >= fewest_items;
      if (!reject(tiling) && has_items && filled(tiling.channel_vectors(), tiling.vectors) > 0.85) config = raised;
    }
  }
  return config;
}

std::vector<double> features(const Pooling& pool, const Device& device, const Config& config) {
  const Tiling tiling(pool, device, config);
  return {filled(tiling.channel_vectors(), tiling.vectors), filled(pool.batch * tiling.items_per_image(), device.units),
          ratio(1, tiling.vectors), ratio(tiling.items_per_image(), tiling.out.elements())};
}

Plan plan(const Pooling& pool, const Device& device, const Config& config) {
  const Tiling tiling(pool, device, config);
  Constants constants = pool_constants(pool, config);
  constants.add("kLanes", tiling.lanes());
  constants.add("kWidth", tiling.width());
  constants.add("kRun", kPoolRunTaps);
  constants.add("kClamp", false);
  return {.program = pool_program(constants, kKernel),
          .run = {{"qtune_pool", {Expr::named("batch") * tiling.items_per_image()}}}};
}

}  // namespace

void add_pool(std::vector<Template>& templates) {
  templates.push_back({.name = "pool_cpu",
                       .target = Target::cpu,
                       .op = &pool_operator(),
                       .layout = Layout::rows,
                       .version = version_of(1, kKernel),
                       .supports = [](const Workload&, const Device&) { return true; },
                       .space = of_pooling(space),
                       .default_config = of_pooling(default_config),
                       .plan = of_pooling(plan),
                       .features = of_pooling(features)});
}

}  // namespace qtune::cpu
