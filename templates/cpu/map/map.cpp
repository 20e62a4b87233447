// The host's description of map.inc.
#include <algorithm>
#include <memory>
#include <numeric>

#include "templates/cpu/machine.h"
#include "templates/formula_code.h"
#include "templates/map/code.h"
#include "templates/template.h"
#include "templates/tiles.h"

namespace qtune::cpu {
namespace {

constexpr std::string_view kKernel = "templates/cpu/map/map.inc";
constexpr int kUsualUnrolledCost = 320;
constexpr int kMostUnrolledCost = 1024;
constexpr int kCostOfRow = 8;         // its indices and addresses
constexpr int kCostOfReduction = 32;  // from a row's vectors to one number, which is mostly latency
constexpr int kLeastItemCost = 32 << 10;

const std::vector<Knob> kKnobs{{"across", {0, 1, 2, 3, 4, 5, 6, 7}},  // how many loops before the last the lanes lie
                               {"item", {1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18}},  // points
                               {"keep", {0, 1}},                                         // costly values, on the stack
                               {"unroll", {1, 2, 3, 4, 8}}};                             // vectors in a group

/// A config's knobs, and all that follows from them. `across` must name a loop.
struct Tiling {
  Tiling(const MapAnalysis& analysis, const Device& device, const Config& config)
      : map(analysis),
        lanes(machine_of(device.isa).lanes),
        lane_loop(map.last_loop() - config.at("across")),
        item(config.at("item")),
        unroll(config.at("unroll")),
        style{config.at("keep") != 0 ? Keeping::costly : Keeping::nothing, lane_loop, lanes},
        passes(passes_of(map, style)) {}

  bool is_across() const { return lane_loop != map.last_loop(); }
  std::int64_t lane_extent() const { return map.shape()[lane_loop]; }
  int spacing() const { return is_across() ? 1 : lanes; }  // points from one vector to the next
  std::int64_t slots() const { return ceil_div(map.row_length(), spacing()); }

  /// As the kernel counts them, to which the rows of one vector are one.
  std::int64_t rows() const {
    return is_across() ? map.rows() / lane_extent() * ceil_div(lane_extent(), lanes) : map.rows();
  }
  std::int64_t inner_rows() const {
    const auto inner = map.shape().begin() + std::min(lane_loop + 1, map.last_loop());
    return std::accumulate(inner, map.shape().end() - 1, std::int64_t{1}, std::multiplies{});
  }

  std::int64_t item_slots() const { return item / lanes; }
  std::int64_t piece_segments() const {
    const std::int64_t segments = ceil_div(map.row_length(), kSumSegment);
    return map.has_reductions() ? segments : std::min(segments, ceil_div(item_slots() * spacing(), kSumSegment));
  }
  std::int64_t pieces() const { return rows() * ceil_div(map.row_length(), piece_segments() * kSumSegment); }
  std::int64_t item_pieces() const { return ceil_div(item_slots(), slots()); }
  std::int64_t items() const { return ceil_div(pieces(), item_pieces()); }

  std::int64_t kept_bytes() const {
    std::int64_t values = 0;
    for (const MapPass& pass : passes) values += std::ssize(pass.kept);
    return values * slots() * lanes * bytes_of(Type::f32);
  }

  int point_cost() const { return cost_of_point(map, passes, style); }

  /// Of the whole map, roughly in instructions.
  double cost() const {
    std::int64_t of_row = kCostOfRow + slots() * point_cost();
    if (!is_across() && map.row_length() % lanes != 0) of_row += 2 * (map.row_length() % lanes) * std::ssize(passes);
    for (formula::ValueId id = 0; id < std::ssize(map.formula().values); ++id) {
      if (!map.varies_in_row(id) && map.depends_on(id, lane_loop)) of_row += cost_of(map, id, style);
    }
    for (const MapPass& pass : passes) {
      of_row += std::ssize(pass.reductions) *
                (is_across() ? std::min<std::int64_t>(slots(), kPartialSums) : kCostOfReduction);
    }
    return static_cast<double>(rows()) * static_cast<double>(of_row);
  }

  const MapAnalysis& map;
  int lanes;
  int lane_loop;
  int item;
  int unroll;
  MapStyle style;
  std::vector<MapPass> passes;
};

Rejection reject(const MapAnalysis& map, const Device& device, const Config& config) {
  if (config.at("across") > map.last_loop()) return "the map has no such loop";
  const Tiling tiling(map, device, config);
  if (tiling.is_across() && tiling.lane_extent() == 1) return "that loop has one point";
  if (tiling.style.keeping != Keeping::nothing && tiling.kept_bytes() == 0) return "no value is worth keeping";
  if (tiling.kept_bytes() > kMaxStackBytes) return "the kept values outgrow the stack";
  if (tiling.unroll == 3 && map.row_length() != 3) return "three vectors do not divide a sum's segment";
  if (tiling.unroll > tiling.slots()) return "a row has fewer vectors";
  if (tiling.unroll > 1 && tiling.unroll * tiling.point_cost() > kMostUnrolledCost)
    return "the unrolled loop is too long";
  if (tiling.item > kKnobs[1].values.front() && tiling.item / 4 >= tiling.rows() * tiling.slots() * tiling.lanes) {
    return "a smaller item holds the whole map";
  }
  return std::nullopt;
}

Space space(const Workload& workload, const Device& device) {
  const auto map = std::make_shared<const MapAnalysis>(map_of(workload));
  return {kKnobs, [=](const Config& config) { return reject(*map, device, config); }};
}

/// The lanes lie where that takes the fewest instructions, and an item is the least that is worth a thread.
Config default_config(const Workload& workload, const Device& device) {
  const MapAnalysis map(map_of(workload));
  Config config{{"across", 0}, {"item", kKnobs[1].values.front()}, {"keep", 0}, {"unroll", 1}};
  const auto tiling = [&] { return Tiling(map, device, config); };
  const auto change = [&](const char* knob, int value, const auto& is_better) {
    Config changed = config;
    changed[knob] = value;
    if (!reject(map, device, changed) && is_better(Tiling(map, device, changed))) config = changed;
  };
  for (int across = 1; across <= map.last_loop(); ++across) {
    // Rows side by side stream through the caches less well than one at a time, so they must gain clearly.
    change("across", across, [&](const Tiling& next) { return 1.25 * next.cost() < tiling().cost(); });
  }
  change("keep", 1, [](const Tiling&) { return true; });
  for (const int unroll : {2, 3, 4, 8}) {
    // Without FMA, each fmaf is some twenty instructions a lane.
    const int most = device.isa == Isa::portable ? kUsualUnrolledCost / 8 : kUsualUnrolledCost;
    change("unroll", unroll, [&](const Tiling& next) {
      return unroll * next.point_cost() <= most && (unroll <= 4 || map.has_reductions());
    });
  }
  for (const int item : kKnobs[1].values) {
    change("item", item,
           [&](const Tiling&) { return tiling().cost() / static_cast<double>(tiling().items()) < kLeastItemCost; });
  }
  return config;
}

std::vector<double> features(const Workload& workload, const Device& device, const Config& config) {
  const MapAnalysis map(map_of(workload));
  const Tiling tiling(map, device, config);
  return {tiling.cost() / static_cast<double>(map.rows() * map.row_length()), filled(tiling.items(), device.units),
          ratio(tiling.items(), device.units), ratio(1, tiling.unroll), ratio(1 + tiling.kept_bytes(), kMaxStackBytes)};
}

Plan plan(const Workload& workload, const Device& device, const Config& config) {
  const MapAnalysis map(map_of(workload));
  const Tiling tiling(map, device, config);
  Constants constants(workload, {{"unroll", tiling.unroll}});
  add_map_constants(map, constants);
  constants.add("kLanes", tiling.lanes);
  constants.add("kAcross", tiling.is_across());
  constants.add("kSpacing", tiling.spacing());
  constants.add("kLaneExtent", tiling.lane_extent());
  constants.add("kInnerRows", tiling.inner_rows());
  constants.add("kRows", tiling.rows());
  constants.add("kPieceSegments", tiling.piece_segments());
  constants.add("kItemPieces", tiling.item_pieces());
  return {.program = make_program(constants, "templates/cpu/map/row.inc", map_code(map, tiling.style), kKernel),
          .run = {{"qtune_map", {tiling.items()}}}};
}

}  // namespace

void add_map(std::vector<Template>& templates) {
  templates.push_back({.name = "map_cpu",
                       .target = Target::cpu,
                       .op = &map_operator(),
                       .layout = Layout::rows,
                       .version = version_of(kMapCodeRevision + kFormulaCodeRevision, kKernel),
                       .supports = [](const Workload&, const Device&) { return true; },
                       .space = space,
                       .default_config = default_config,
                       .plan = plan,
                       .features = features});
}

}  // namespace qtune::cpu
