// The host's description of map.cuh.
#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include "base/format.h"
#include "runtime/cuda/limits.h"
#include "templates/formula_code.h"
#include "templates/map/code.h"
#include "templates/template.h"
#include "templates/tiles.h"

namespace qtune::cuda {
namespace {

constexpr std::string_view kKernel = "templates/cuda/map/map.cuh";
constexpr int kMostSlots = 32;
constexpr int kMostRegisters = 192;
constexpr int kWidestLoadBytes = 16;
constexpr std::array kKeepings{Keeping::nothing, Keeping::all, Keeping::all_loads_first};

const std::vector<Knob> kKnobs{{"keep", {0, 1, 2}},                  // a position in kKeepings
                               {"row_lanes", {1, 2, 4, 8, 16, 32}},  // of a warp, that share a reduction
                               {"row_warps", {1, 2, 3, 4, 8, 16}},   // that share one
                               {"warps", {1, 2, 3, 4, 8, 16}},       // in a block
                               {"width", {1, 2, 4, 8, 16}}};         // points in a group

/// A config's knobs, and all that follows from them.
struct Tiling {
  Tiling(const MapAnalysis& analysis, const Config& config)
      : map(analysis),
        row_lanes(config.at("row_lanes")),
        row_warps(config.at("row_warps")),
        warps(config.at("warps")),
        width(config.at("width")),
        style{kKeepings.at(config.at("keep"))},
        passes(passes_of(map, style)) {}

  int threads() const { return warps * kWarpSize; }
  std::int64_t row_threads() const { return map.has_reductions() ? row_warps * row_lanes : map.row_length() / width; }
  std::int64_t all_threads() const { return map.rows() * row_threads(); }
  std::int64_t blocks() const { return ceil_div(all_threads(), threads()); }

  std::int64_t segments() const { return map.has_reductions() ? ceil_div(map.row_length(), kSumSegment) : 1; }
  std::int64_t segment_points() const { return std::min<std::int64_t>(map.row_length(), kSumSegment); }
  std::int64_t rounds() const { return ceil_div(segments(), row_warps); }
  std::int64_t steps() const { return map.has_reductions() ? ceil_div(segment_points(), row_lanes * width) : 1; }
  std::int64_t slots() const { return steps() * width; }

  /// Partial sums that a short row does not reach would stay 0, so they are left out.
  std::int64_t thread_partials() const {
    return std::min<std::int64_t>(kPartialSums / row_lanes,
                                  static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(slots())));
  }

  /// An estimate: the kept values, the loads in flight, and the rest.
  std::int64_t registers() const {
    return most_kept_at_once(passes) * slots() + std::ssize(map.formula().tensors) * width + 40;
  }
  std::int64_t most_registers() const { return std::min(kMostRegisters, kMaxRegistersPerBlock / threads()); }

  const MapAnalysis& map;
  int row_lanes, row_warps, warps, width;
  MapStyle style;
  std::vector<MapPass> passes;
};

Rejection reject_sharing(const Tiling& tiling) {
  if (!tiling.map.has_reductions()) {
    if (tiling.row_lanes * tiling.row_warps == 1) return std::nullopt;
    return "there is no reduction to share";
  }
  if (tiling.row_lanes * tiling.width > kPartialSums) return "a step has more points than a sum has partial sums";
  if (tiling.slots() > kMostSlots) return "a thread has too many points of a segment";
  if (is_half_empty(tiling.row_lanes, 1, tiling.segment_points() / tiling.width) ||
      is_half_empty(tiling.row_warps, 1, tiling.segments())) {
    return "half of a row's threads have no points";
  }
  if (tiling.row_warps > 1 && tiling.warps != tiling.row_warps) return "a row of several warps is a block";
  return std::nullopt;
}

Rejection reject(const Tiling& tiling) {
  if (tiling.map.row_length() % tiling.width != 0) return "the width does not divide a row";
  if (Rejection reason = reject_sharing(tiling)) return reason;
  if (tiling.row_warps == 1 && is_half_empty(tiling.threads(), kWarpSize, tiling.all_threads())) {
    return "half of a block lies outside the shape";
  }
  if (tiling.style.keeping != Keeping::nothing) {
    if (!tiling.map.has_reductions() || most_kept_at_once(tiling.passes) == 0) return "there is nothing to keep";
    if (tiling.rounds() > 1) return "a row of several rounds does not fit in registers";
  }
  const bool can_use_fewer = tiling.style.keeping != Keeping::nothing || tiling.width > 4;
  if (can_use_fewer && tiling.registers() > tiling.most_registers()) return "its registers would spill";
  return std::nullopt;
}

Space space(const Workload& workload, const Device& /*device*/) {
  const auto map = std::make_shared<const MapAnalysis>(map_of(workload));
  return {kKnobs, [=](const Config& config) { return reject(Tiling(*map, config)); }};
}

/// Calls `visit` with the name and the type of each tensor whose neighbouring elements are neighbouring points.
void for_each_contiguous(const MapAnalysis& map, const auto& visit) {
  const auto is_contiguous = [&](const formula::Address& address) {
    return map.stride_of(address, map.last_loop()) == 1 && !is_gathered(map, address, {});
  };
  const formula::Formula& formula = map.formula();
  for (const formula::Value& value : formula.values) {
    if (is_contiguous(value.address)) visit(formula::tensor_name(value.position), formula.tensors[value.position]);
  }
  for (int i = 0; i < std::ssize(formula.stores); ++i) {
    if (is_contiguous(formula.stores[i].address)) visit(formula::store_name(i), formula.stores[i].type);
  }
}

/// The wider a group is, the further apart the addresses of such a load's lanes lie.
bool loads_one_by_one(const MapAnalysis& map) {
  return std::ranges::any_of(map.formula().values, [&](const formula::Value& value) {
    return is_gathered(map, value.address, {}) || std::abs(map.stride_of(value.address, map.last_loop())) > 1;
  });
}

/// Groups of 16 bytes of the widest type, as long as each multiprocessor gets some warps; a warp for each segment; and
/// all that fits in registers.
Config default_config(const Workload& workload, const Device& device) {
  const MapAnalysis map(map_of(workload));
  Config config{{"keep", 0}, {"row_lanes", 1}, {"row_warps", 1}, {"warps", 1}, {"width", 1}};
  const auto change = [&](Config changed, std::int64_t fewest_warps) {
    changed.insert(config.begin(), config.end());
    const Tiling tiling(map, changed);
    if (!reject(tiling) && tiling.all_threads() >= fewest_warps * kWarpSize * device.units) config = changed;
  };
  int widest_bytes = 0;
  for_each_contiguous(map, [&](std::string_view, Type type) { widest_bytes = std::max(widest_bytes, bytes_of(type)); });
  for (const int width : {1, 2, 4}) {
    if (width > 1 && widest_bytes == 0) break;
    for (const int lanes : kKnobs[1].values) change({{"row_lanes", lanes}, {"width", width}}, 0);
  }
  if (map.has_reductions()) {
    for (const int warps : kKnobs[2].values) {
      if (Tiling(map, config).rounds() > 1) change({{"row_warps", warps}, {"warps", warps}}, 0);
    }
    for (const int keep : {1, 2}) change({{"keep", keep}}, 0);
  }
  for (const int width : {8, 16}) {
    const bool suits = widest_bytes != 0 && width * widest_bytes <= kWidestLoadBytes && !loads_one_by_one(map);
    if (suits) change({{"width", width}}, 8);
  }
  // Rows that lie side by side in memory share sectors, so they share a block and its L1.
  const bool rows_share_sectors = widest_bytes == 0 && map.has_reductions();
  for (const int warps : {2, 4, 8}) change({{"warps", warps}}, rows_share_sectors ? 0 : warps * warps / 2);
  return config;
}

std::vector<double> features(const Workload& workload, const Device& device, const Config& config) {
  const MapAnalysis map(map_of(workload));
  const Tiling tiling(map, config);
  const std::int64_t thread_points = tiling.rounds() * tiling.slots();
  return {ratio(tiling.blocks() * tiling.warps, device.units),
          filled(tiling.blocks(), device.units),
          ratio(map.row_length(), tiling.row_threads() * thread_points),
          static_cast<double>(1 + thread_points * cost_of_point(map, tiling.passes, tiling.style)),
          ratio(1, tiling.width),
          ratio(tiling.registers(), kMaxRegistersPerThread)};
}

/// The function that gives the union of the bits of the addresses of those tensors that move in pieces.
std::string joined_addresses_code(const MapAnalysis& map) {
  std::string bits = "0";
  for_each_contiguous(map, [&](std::string_view name, Type) { bits += text::format(" | u64(args.{})", name); });
  return text::format("__device__ inline u64 joined_addresses(const Arguments& args) {{ return {}; }}\n", bits);
}

Plan plan(const Workload& workload, const Device& /*device*/, const Config& config) {
  const MapAnalysis map(map_of(workload));
  const Tiling tiling(map, config);
  Constants constants(workload, config);
  add_map_constants(map, constants);
  constants.add("kThreads", tiling.threads());
  constants.add("kReduces", map.has_reductions());
  constants.add("kRows", map.rows());
  constants.add("kRounds", tiling.rounds());
  constants.add("kSteps", tiling.steps());
  constants.add("kThreadPartials", tiling.thread_partials());
  const std::string code = joined_addresses_code(map) + map_code(map, tiling.style);
  const int shared_bytes = tiling.row_warps > 1 ? tiling.row_warps * bytes_of(Type::f32) : 0;
  return {.program = make_program(constants, "templates/cuda/map/row.cuh", code, kKernel),
          .run = {{"qtune_map", {tiling.blocks()}, tiling.threads(), shared_bytes}}};
}

}  // namespace

void add_map(std::vector<Template>& templates) {
  templates.push_back({.name = "map_cuda",
                       .target = Target::cuda,
                       .op = &map_operator(),
                       .layout = Layout::rows,
                       .version = version_of(kMapCodeRevision + kFormulaCodeRevision, kKernel),
                       .supports = [](const Workload&, const Device& device) { return device.sm >= 61; },
                       .space = space,
                       .default_config = default_config,
                       .plan = plan,
                       .features = features});
}

}  // namespace qtune::cuda
