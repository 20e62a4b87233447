// The host's description of pool.cuh.
#include "templates/pool.h"

#include "runtime/cuda/limits.h"
#include "templates/template.h"
#include "templates/tiles.h"

namespace qtune::cuda {
namespace {

constexpr std::string_view kKernel = "templates/cuda/pool.cuh";
constexpr int kChunkBytes = 16;
constexpr int kLoadsInFlight = 16;  // of a thread
constexpr int kShortestRun = 4;
constexpr int kFewestTapsToSplit = 1024;  // less takes no longer than the second launch would

const std::vector<Knob> kKnobs{{"threads", {32, 64, 128, 256}},
                               {"vector", {1, 4, 8, 16}},
                               {"lanes", {1, 2, 4, 8, 16, 32}},
                               {"run", {kShortestRun, 8, 16, 32, kPoolRunTaps}},
                               {"launches", {1, 2}}};

/// A config's knobs, and all that follows from them.
struct Tiling {
  Tiling(const Pooling& pooling, const Config& config)
      : pool(pooling),
        pixels(pooling.output_image().pixels()),
        threads(config.at("threads")),
        vector(config.at("vector")),
        lanes(config.at("lanes")),
        run(config.at("run")),
        launches(config.at("launches")) {}

  std::int64_t runs() const { return pool.y.taps * ceil_div(pool.x.taps, run); }
  std::int64_t run_taps() const { return std::min<std::int64_t>(run, pool.x.taps); }

  /// A thread's channels in the last launch. The workspace has four in a chunk.
  int out_vector() const { return launches == 1 ? vector : std::min(vector, 4); }

  // Of an image, in the first of two launches, and in the last.
  std::int64_t run_threads() const { return pixels * runs() * (pool.channels / vector); }
  std::int64_t window_threads() const { return pixels * (pool.channels / out_vector()) * lanes; }

  /// Of the launch that reads the input.
  std::int64_t warps() const {
    return pool.batch * ceil_div(launches == 1 ? window_threads() : run_threads(), kWarpSize);
  }

  const Pooling& pool;
  std::int64_t pixels;
  int threads, vector, lanes, run, launches;
};

Rejection reject(const Tiling& tiling) {
  const Pooling& pool = tiling.pool;
  if (pool.channels % tiling.vector != 0) return "the vector does not divide the channels";
  if (tiling.vector * bytes_of(pool.a) > kChunkBytes) return "the vector is wider than a load";
  if (is_ordered(pool) && tiling.run != kPoolRunTaps) return "an average of floats is defined by runs of 128 taps";
  if (tiling.run != kPoolRunTaps && tiling.run >= pool.x.taps) return "a run of 128 is the same whole row";
  if (is_half_empty(tiling.lanes, 1, tiling.runs())) return "half of a window's lanes have no run";
  if (tiling.launches == 2 && tiling.runs() == 1) return "there is one run to split";
  if (tiling.launches == 2 && pool.batch * tiling.pixels * pool.channels > kMaxTensorElements / tiling.runs()) {
    return "its runs would be past the limit of a tensor";
  }
  return std::nullopt;
}

Space space(const Pooling& pool, const Device& /*device*/) {
  return {kKnobs, [=](const Config& config) { return reject(Tiling(pool, config)); }};
}

/// The widest vector. While multiprocessors lack warps, a window gets more lanes, as long as neighbours still read a
/// whole sector; then a second launch, if it is large; and then shorter runs.
Config default_config(const Pooling& pool, const Device& device) {
  Config config{{"threads", kWarpSize}, {"vector", 1}, {"lanes", 1}, {"run", kPoolRunTaps}, {"launches", 1}};
  const auto try_knob = [&](const char* knob, int value) {
    Config changed = config;
    changed[knob] = value;
    if (!reject(Tiling(pool, changed))) config = std::move(changed);
  };
  const auto warps_each = [&] { return ratio(Tiling(pool, config).warps(), device.units); };
  const auto add_lanes = [&] {
    for (int lanes = 2 * config.at("lanes"); lanes <= 16 && warps_each() < 4; lanes *= 2) try_knob("lanes", lanes);
  };

  for (const int vector : {4, 8, 16}) try_knob("vector", vector);
  add_lanes();
  if (warps_each() < 1 && pool.y.taps * pool.x.taps >= kFewestTapsToSplit) try_knob("launches", 2);
  for (int run = 32; run >= kShortestRun && warps_each() < 1; run /= 2) {
    if (config.at("launches") == 1 && Tiling(pool, config).runs() >= 16) break;
    try_knob("run", run);
    add_lanes();
  }
  if (config.at("launches") == 2) try_knob("lanes", kWarpSize);
  const std::int64_t image_threads = Tiling(pool, config).warps() / pool.batch * kWarpSize;
  config["threads"] = largest_within(kKnobs, "threads", {128, image_threads, static_cast<int>(warps_each() * 16)});
  return config;
}

std::vector<double> features(const Pooling& pool, const Device& device, const Config& config) {
  const Tiling tiling(pool, config);
  return {ratio(tiling.warps(), device.units), ratio(tiling.run_taps() * ceil_div(tiling.runs(), tiling.lanes), 1),
          filled(tiling.runs(), tiling.lanes), ratio(tiling.vector * bytes_of(pool.a), kChunkBytes),
          ratio(tiling.launches, 1)};
}

Plan plan(const Pooling& pool, const Device& /*device*/, const Config& config) {
  const Tiling tiling(pool, config);
  const Expr batch = Expr::named("batch");
  const std::int64_t run_blocks = ceil_div(tiling.run_threads(), tiling.threads);
  const std::int64_t blocks = ceil_div(tiling.window_threads(), tiling.threads);
  const std::int64_t loads_in_round = tiling.launches == 1 ? tiling.run_taps() : 2;

  Constants constants = pool_constants(pool, config);
  constants.add("kOutVector", tiling.out_vector());
  constants.add("kRunBlocksPerImage", run_blocks);
  constants.add("kBlocksPerImage", blocks);
  constants.add("kUnrolledRounds", std::max<std::int64_t>(1, kLoadsInFlight / loads_in_round));

  Plan made{.program = pool_program(constants, kKernel), .run = {{"qtune_pool", {batch * blocks}, tiling.threads}}};
  if (tiling.launches == 1) return made;
  made.workspace_bytes = batch * (tiling.pixels * tiling.runs() * pool.channels * 4);
  made.run.insert(made.run.begin(), {"qtune_runs", {batch * run_blocks}, tiling.threads});
  return made;
}

}  // namespace

void add_pool(std::vector<Template>& templates) {
  templates.push_back({.name = "pool_cuda",
                       .target = Target::cuda,
                       .op = &pool_operator(),
                       .layout = Layout::rows,
                       .version = version_of(1, kKernel),
                       .supports = [](const Workload&, const Device& device) { return device.sm >= 61; },
                       .space = of_pooling(space),
                       .default_config = of_pooling(default_config),
                       .plan = of_pooling(plan),
                       .features = of_pooling(features)});
}

}  // namespace qtune::cuda
