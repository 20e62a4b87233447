#include "templates/cpu/gemm/core.h"

#include <algorithm>

#include "templates/convolution.h"
#include "base/format.h"

namespace qtune::cpu {
namespace {

Rejection reject(const Engine& engine, const Tiling& tiling, const Device& device) {
  if (Rejection reason = engine.reject(tiling)) return reason;
  if (tiling.sums_bytes() + tiling.gather_bytes() > kMaxStackBytes) return "its sums need over 64 KiB of stack";
  if (is_half_empty(tiling.block_m, 1, tiling.tiles_m()) || is_half_empty(tiling.block_n, 1, tiling.panels()) ||
      is_half_empty(tiling.block_k, 128, tiling.shape.k)) {
    return "a smaller block covers as much";
  }
  if (tiling.items() < device.units && tiling.block_n > 1) return "it leaves threads without work";
  return std::nullopt;
}

std::vector<double> features(const Tiling& tiling, const Device& device) {
  const std::int64_t piece = std::min<std::int64_t>(tiling.block_k, tiling.shape.k);
  return {
      ratio(1, tiling.tile_m) + ratio(1, tiling.vectors),  // loads per product
      filled(tiling.shape.n, tiling.tile_n()),
      filled(tiling.items(), device.units),
      ratio(1, tiling.block_rows()),               // how often weights are fetched
      ratio(1, tiling.block_n * tiling.tile_n()),  // and activations
      ratio(piece * tiling.tile_n() * tiling.weight_bytes, kPanelPieceBytes),
      tiling.uses_workspace() ? 2.0 : 1.0,  // launches
  };
}

Constants constants_of(const Tiling& tiling, const Workload& workload, const Config& config) {
  Constants constants(workload, tiling.shape, config);
  constants.add("kLanes", tiling.machine.lanes);
  constants.add("kGroup", tiling.machine.group);
  constants.add("kAmx", tiling.machine.amx);
  constants.add("kWinograd", tiling.machine.winograd);
  // The other engines' knobs.
  if (tiling.machine.amx) constants.add("kUnroll", tiling.unroll), constants.add("kWideWeights", 0);
  if (!tiling.machine.amx) constants.add("kBands", 1);
  constants.add("kRunSteps", tiling.gemm.run_steps);
  constants.add("kTileN", tiling.tile_n());
  constants.add("kTailRows", (tiling.shape.m - 1) % tiling.tile_m + 1);
  constants.add("kTunedTiles", std::min<std::int64_t>(tiling.tiles_m(), tiling.block_m));
  constants.add("kOnePiece", tiling.one_piece());
  constants.add("kInPlace", tiling.in_place());
  constants.add("kOnStack", tiling.on_stack());
  constants.add("kStackRowBytes", tiling.stack_row_bytes());
  return constants;
}

}  // namespace

Tiling::Tiling(const Gemm& operation, const Config& config)
    : gemm(operation),
      machine(operation.machine),
      shape(operation.products.shape),
      tile_m(config.at("tile_m")),
      vectors(config.at("vectors")),
      block_m(config.at("block_m")),
      block_n(config.at("block_n")),
      block_k(config.at("block_k")),
      bands(machine.amx ? config.at("bands") : 1),
      unroll(machine.amx ? amx_depth(operation.run_steps) : config.at("unroll")),
      weight_bytes(machine.amx ? 1 : 1 + config.at("wide_weights")) {}

std::string Tiling::packed_layout(std::string_view family) const {
  return text::format("{}.{}.n{}l{}k{}s{}.v1",
                      machine.amx        ? "amx"
                      : machine.winograd ? "winograd"
                                         : "cpu",
                      family, tile_n(), machine.lanes, machine.group, 8 * weight_bytes);
}

Template gemm_template(const GemmOperator& kernel, const Engine& engine, Op op, Layout layout) {
  const auto describe = [=](const Workload& workload, const Device& device) {
    return kernel.describe(workload, engine.machine(device.isa));
  };
  return {
      .name = template_name(name_of(op), layout, engine.name),
      .target = Target::cpu,
      .op = op,
      .layout = layout,
      .version = version_of(1, kernel.path),
      .supports =
          [=](const Workload& workload, const Device& device) {
            return !is_depthwise(workload) && engine.supports(describe(workload, device), device);
          },
      .space =
          [=](const Workload& workload, const Device& device) {
            const Gemm gemm = describe(workload, device);
            return Space{engine.knobs(gemm.machine),
                         [=](const Config& config) { return reject(engine, Tiling(gemm, config), device); }};
          },
      .default_config = [=](const Workload& workload,
                            const Device& device) { return engine.default_config(describe(workload, device), device); },
      .plan =
          [=](const Workload& workload, const Device& device, const Config& config) {
            const Gemm gemm = describe(workload, device);
            const Tiling tiling(gemm, config);
            Plan plan = kernel.plan(workload, tiling, constants_of(tiling, workload, config));
            if (!tiling.uses_workspace()) {
              plan.workspace_bytes = {0};
              plan.run.erase(plan.run.begin());
            }
            return plan;
          },
      .features = [=](const Workload& workload, const Device& device,
                      const Config& config) { return features(Tiling(describe(workload, device), config), device); }};
}

}  // namespace qtune::cpu
