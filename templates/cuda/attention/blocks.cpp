#include "templates/cuda/attention/blocks.h"

#include <limits>

namespace qtune::cuda {
namespace {

constexpr int kSchedulers = 4;     // of a multiprocessor
constexpr int kTileLatency = 150;  // of L2 and two barriers, in the time of so many instructions
constexpr std::int64_t kMostResidentBlocks = 16;
constexpr int kMostDefaultRegisters = 200;

/// How many such blocks have room for their registers. Each scheduler has its own, and gives them out in eights.
std::int64_t blocks_by_registers(const AttentionBlock& block) {
  const std::int64_t warps_each = kMaxRegistersPerBlock / kSchedulers / (kWarpSize * round_up(block.registers, 8));
  return warps_each * kSchedulers / (block.threads / kWarpSize);
}

Rejection reject(const AttentionKernel& kernel, const Attention& attention, const Device& device,
                 const Config& config) {
  if (Rejection reason = kernel.reject(attention, device, config)) return reason;
  const AttentionBlock block = kernel.block(attention, device, config);
  if (block.shared_bytes > max_shared_bytes(device.sm)) return "it needs more shared memory than a block can have";
  if (block.registers > kMaxRegistersPerThread || blocks_by_registers(block) == 0) {
    return "its registers would spill";
  }
  return std::nullopt;
}

Space space(const AttentionKernel& kernel, const Attention& attention, const Device& device) {
  return {kernel.knobs, [=, &kernel](const Config& config) { return reject(kernel, attention, device, config); }};
}

/// How a launch fills the busiest multiprocessor.
struct Occupancy {
  Occupancy(const Attention& attention, const Device& device, const AttentionBlock& each)
      : block(each),
        warps(block.threads / kWarpSize),
        blocks(attention.batch * attention.heads * ceil_div(attention.m, block.tile_m)),
        own_blocks(ceil_div(blocks, device.units)),
        resident_blocks(
            std::min({own_blocks, max_shared_bytes(device.sm) / block.shared_bytes, blocks_by_registers(block),
                      kMostResidentBlocks, max_resident_warps(device.sm) / warps})) {}

  /// In instructions: the time to issue all of them, and that of each wave's waits, which no other wave hides.
  double time() const {
    const std::int64_t issue = ceil_div(own_blocks * warps, kSchedulers) * block.instructions;
    const std::int64_t waits = block.instructions / 2 + block.tiles * kTileLatency;
    return static_cast<double>(issue) + ratio(ceil_div(own_blocks, resident_blocks), 1) * ratio(waits, 1);
  }

  AttentionBlock block;
  std::int64_t warps, blocks, own_blocks, resident_blocks;
};

Config default_config(const AttentionKernel& kernel, const Attention& attention, const Device& device) {
  const Space valid = space(kernel, attention, device);
  Config best;
  double least = std::numeric_limits<double>::infinity();
  for (std::uint64_t index = 0; index < valid.combinations(); ++index) {
    const std::optional<Config> config = valid.at(index);
    if (!config) continue;
    const AttentionBlock block = kernel.block(attention, device, *config);
    const double time = Occupancy(attention, device, block).time();
    if (block.registers > kMostDefaultRegisters || time >= least) continue;
    best = *config;
    least = time;
  }
  return best;
}

std::vector<double> features(const AttentionKernel& kernel, const Attention& attention, const Device& device,
                             const Config& config) {
  const AttentionBlock block = kernel.block(attention, device, config);
  const Occupancy occupancy(attention, device, block);
  return {filled(attention.m, block.tile_m),
          filled(attention.n, block.tile_n),
          filled(occupancy.blocks, device.units),
          ratio(occupancy.resident_blocks * occupancy.warps, kSchedulers),
          ratio(block.instructions * block.threads, block.tile_m * attention.n),
          ratio(block.tiles, 1)};
}

Plan plan(const AttentionKernel& kernel, const Attention& attention, const Device& device, const Config& config) {
  const AttentionBlock block = kernel.block(attention, device, config);
  Constants constants = attention_constants(attention, config);
  constants.add("kThreads", block.threads);
  constants.add("kResidentBlocks", Occupancy(attention, device, block).resident_blocks);
  constants.add("kTileM", block.tile_m);
  constants.add("kPitch", row_pitch(attention));
  constants.add("kSharedBytes", block.shared_bytes);
  kernel.add_constants(attention, device, config, constants);
  const Expr blocks = run_time_heads() * ceil_div(Expr::named("m"), block.tile_m);
  return {.program = attention_program(constants, "templates/cuda/reals.cuh", kernel.path),
          .run = {{"qtune_attention", {blocks}, block.threads, static_cast<int>(block.shared_bytes)}}};
}

}  // namespace

std::int64_t fetched_chunks(const Attention& attention, int threads, std::int64_t rows) {
  return ceil_div(rows, threads / row_chunks(attention));
}

Template attention_template(const AttentionKernel& kernel) {
  const auto of_kernel = [&kernel](auto function) {
    return of_attention([&kernel, function](const auto&... arguments) { return function(kernel, arguments...); });
  };
  return {.name = std::string(kernel.name),
          .target = Target::cuda,
          .op = &attention_operator(),
          .layout = Layout::rows,
          .version = version_of(1 + kFormulaCodeRevision, kernel.path),
          .supports = of_attention(kernel.supports),
          .space = of_kernel(space),
          .default_config = of_kernel(default_config),
          .plan = of_kernel(plan),
          .features = of_kernel(features)};
}

}  // namespace qtune::cuda
