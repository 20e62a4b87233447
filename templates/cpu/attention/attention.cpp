// The host's description of kernel.inc.
#include "templates/attention.h"

#include "templates/cpu/machine.h"

namespace qtune::cpu {
namespace {

constexpr std::string_view kKernel = "templates/cpu/attention/kernel.inc";
constexpr int kWordBytes = 4;
constexpr int kMostBlockKeys = 1024;      // which WeightSum can take at once
constexpr int kAllLinesBytes = 96 << 10;  // on the stack
constexpr int kPackedKeysMultiple = 64;   // so that each packed array starts a line of the cache
constexpr int kBytesInL1 = 32 << 10;

const std::vector<Knob> kKnobs{{"vectors", {1, 2, 3, 4}},                   // of queries
                               {"tile_n", {1, 2, 3, 4, 6, 8, 12, 16}},      // keys in registers
                               {"tile_depth", {1, 2, 3, 4, 6, 8, 12, 16}},  // columns of the output in registers
                               {"splits", {1, 2, 4, 8, 16, 32}}};           // work items for each head

/// A config's knobs, and all that follows from them.
struct Tiling {
  Tiling(const Attention& workload, const Device& device, const Config& config)
      : attention(workload),
        machine(machine_of(device.isa)),
        group(is_8bit(attention.qkv) ? machine.group : 1),
        vectors(config.at("vectors")),
        tile_n(config.at("tile_n")),
        tile_depth(config.at("tile_depth")),
        splits(config.at("splits")) {}

  std::int64_t tile_m() const { return vectors * machine.lanes; }
  std::int64_t tiles() const { return ceil_div(attention.m, tile_m()); }
  std::int64_t items() const { return attention.batch * attention.heads * splits; }
  std::int64_t line_bytes() const { return tile_m() * kWordBytes; }
  std::int64_t depth_steps() const { return ceil_div(attention.depth, group); }

  /// As many keys as the stack has room for, beside the queries and the outputs' sums.
  std::int64_t block_n() const {
    const std::int64_t left = kAllLinesBytes - (depth_steps() + attention.depth) * line_bytes();
    const std::int64_t keys = std::min<std::int64_t>(left, kMaxStackBytes) / line_bytes();
    return std::min<std::int64_t>(keys, kMostBlockKeys) / machine.lanes * machine.lanes;
  }

  /// How often each score is computed.
  int scorings() const {
    if (attention.n <= block_n()) return 1;
    return is_8bit(attention.qkv) ? 3 : 2;
  }

  /// A packed key, its share of a row of values, and its offset.
  std::int64_t packed_bytes_per_key() const {
    return group == 1 ? 0 : kWordBytes * (depth_steps() + 1) + attention.depth * kWordBytes / group;
  }

  /// The sums, a line, a broadcast word, and without VNNI a product.
  int registers(int rows) const { return (rows + 1) * vectors + (group == 2 ? 2 : 1); }

  /// Per multiply-add of a register tile. With under 8 sums, each waits for its last one.
  double cost(int rows) const {
    return std::max(1.0, ratio(8, rows * vectors)) + ratio(rows + vectors, 4 * rows * vectors);
  }

  const Attention& attention;
  Machine machine;
  int group;  // elements of a reduction in a word
  int vectors, tile_n, tile_depth, splits;
};

Rejection reject(const Tiling& tiling) {
  const Attention& attention = tiling.attention;
  if (tiling.registers(std::max(tiling.tile_n, tiling.tile_depth)) > tiling.machine.registers) {
    return "its registers would spill";
  }
  if (tiling.tile_n > attention.n || tiling.tile_depth > attention.depth) return "a tile is larger than the shape";
  if (tiling.vectors > ceil_div(attention.m, tiling.machine.lanes)) return "a vector of its tile has no query";
  if (tiling.splits > tiling.tiles()) return "a work item has no query";
  return std::nullopt;
}

Space space(const Attention& attention, const Device& device) {
  return {kKnobs, [=](const Config& config) { return reject(Tiling(attention, device, config)); }};
}

/// For each number of vectors, the largest register tiles; of those, the one that does the least work.
Config default_config(const Attention& attention, const Device& device) {
  const auto cost = [&](const Config& config) {
    const Tiling tiling(attention, device, config);
    const double products = tiling.scorings() * tiling.cost(tiling.tile_n) + tiling.cost(tiling.tile_depth);
    return products / filled(attention.m, tiling.tile_m());
  };
  const Machine machine = machine_of(device.isa);
  Config best{{"vectors", 1}, {"tile_n", 1}, {"tile_depth", 1}, {"splits", 1}};
  for (const int vectors : kKnobs.front().values) {
    const std::int64_t rows = std::min(8, (machine.registers - 2) / vectors - 1);
    const Config config{{"vectors", vectors},
                        {"tile_n", largest_within(kKnobs, "tile_n", {rows, attention.n})},
                        {"tile_depth", largest_within(kKnobs, "tile_depth", {rows, attention.depth})},
                        {"splits", 1}};
    if (!reject(Tiling(attention, device, config)) && cost(config) < cost(best)) best = config;
  }
  const Tiling tiling(attention, device, best);
  const std::int64_t wanted = ceil_div(kItemsPerThread * device.units, tiling.items());
  best["splits"] = largest_within(kKnobs, "splits", {2 * wanted - 1, tiling.tiles()});
  return best;
}

std::vector<double> features(const Attention& attention, const Device& device, const Config& config) {
  const Tiling tiling(attention, device, config);
  return {filled(attention.m, tiling.tile_m()),
          ratio(tiling.scorings(), 1),
          tiling.cost(tiling.tile_n),
          tiling.cost(tiling.tile_depth),
          ratio(std::min(attention.n, tiling.block_n()) * tiling.line_bytes(), kBytesInL1),
          filled(tiling.items(), device.units)};
}

Plan plan(const Attention& attention, const Device& device, const Config& config) {
  const Tiling tiling(attention, device, config);
  Constants constants = attention_constants(attention, config);
  constants.add("kLanes", tiling.machine.lanes);
  constants.add("kGroup", tiling.group);
  constants.add("kBlockN", tiling.block_n());
  constants.add("kPackedBytesPerKey", tiling.packed_bytes_per_key());
  constants.add("kPackedKeysMultiple", kPackedKeysMultiple);
  const Expr items = run_time_heads() * tiling.splits;
  return {.program = attention_program(constants, "templates/cpu/reals.inc", kKernel),
          .workspace_bytes = items * round_up(Expr::named("n"), kPackedKeysMultiple) * tiling.packed_bytes_per_key(),
          .run = {{"qtune_attention", {items}}}};
}

}  // namespace

void add_attention(std::vector<Template>& templates) {
  templates.push_back({.name = "attention_cpu",
                       .target = Target::cpu,
                       .op = &attention_operator(),
                       .layout = Layout::rows,
                       .version = version_of(1 + kFormulaCodeRevision, kKernel),
                       .supports = [](const Workload&, const Device&) { return true; },
                       .space = of_attention(space),
                       .default_config = of_attention(default_config),
                       .plan = of_attention(plan),
                       .features = of_attention(features)});
}

}  // namespace qtune::cpu
