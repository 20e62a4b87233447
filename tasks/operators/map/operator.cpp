#include <algorithm>
#include <stdexcept>

#include "base/format.h"
#include "tasks/formula/draw.h"
#include "tasks/operators/map/parts.h"

namespace qtune {
namespace {

MapAnalysis analysis_of(const Workload& workload) { return MapAnalysis(map_of(workload)); }

std::vector<Operand> operands(const Workload& workload) {
  const MapAnalysis map = analysis_of(workload);
  const formula::Formula& formula = map.formula();
  std::vector<Operand> all;
  const auto add_tensor = [&](std::string_view name, Role role, Type type, std::int64_t length) {
    all.push_back({.name = name, .role = role, .type = type, .shape = {.length = length}, .title = name});
  };
  for (int i = 0; i < std::ssize(formula.tensors); ++i) {
    add_tensor(formula::tensor_name(i), Role::input, formula.tensors[i], map.tensor_lengths()[i]);
  }
  for (int i = 0; i < formula.scalars; ++i) all.push_back({.name = formula::scalar_name(i), .role = Role::scalar});
  for (int i = 0; i < std::ssize(formula.stores); ++i) {
    add_tensor(formula::store_name(i), Role::output, formula.stores[i].type, map.store_lengths()[i]);
  }
  if (formula.fault) all.push_back({.name = "fault", .role = Role::output, .type = Type::s32, .is_flag = true});
  return all;
}

/// Each value and each store at each point counts as a multiply-add.
std::vector<std::int64_t> loops(const Workload& workload) {
  const MapAnalysis map = analysis_of(workload);
  return {map.rows(), map.row_length(), std::ssize(map.formula().values) + std::ssize(map.formula().stores)};
}

/// An f32 tensor of one element is a scale or the like, and is drawn as the scalars are.
Operands draw(const Workload& workload, Random& random, Pattern pattern) {
  const MapAnalysis map = analysis_of(workload);
  Operands values;
  std::vector<std::string> scalars;
  for (const Operand& operand : operands(workload)) {
    if (operand.role == Role::output) continue;
    const std::int64_t length = operand.shape.length.at({});
    if (operand.type == Type::f32 && length == 1) {
      scalars.emplace_back(operand.name);
    } else {
      values.set(std::string(operand.name), formula::draw_tensor(operand.type, length, random, pattern));
    }
  }
  formula::draw_scalars(scalars, random, pattern, values, [&] { return maps::variety_of(map, values); });
  return values;
}

}  // namespace

const Operator& map_operator() {
  static const Operator kMap{
      .name = "map",
      .fields = {{.name = "shape", .count = kMostMapLoops, .omits_leading_ones = true}},
      .takes_formula = true,
      .validate = analysis_of,
      .operands = operands,
      .loops = loops,
      .draw = draw,
      .reference = [](const Workload& workload,
                      const Operands& values) { return maps::reference(analysis_of(workload), values); },
      .awkward = [](Random& random,
                    const Awkwardness& awkwardness) { return workload_of(maps::awkward(random, awkwardness)); },
      .resize = [](Random&, const Workload& workload, Resizing) { return workload; }};
  return kMap;
}

Workload workload_of(const Map& map) {
  if (map.shape.empty() || map.shape.size() > kMostMapLoops || (map.shape.size() > 1 && map.shape.front() == 1)) {
    throw std::invalid_argument(
        text::format("a map has {} loops; give 1 to {}, of which only a sole one may begin with an extent of 1",
                     map.shape.size(), kMostMapLoops));
  }
  Workload workload{.op = &map_operator(), .values = map.shape, .formula = formula::text_of(map.formula)};
  workload.values.insert(workload.values.begin(), kMostMapLoops - map.shape.size(), 1);
  return workload;
}

Map map_of(const Workload& workload) {
  const auto end = workload.values.end();
  const auto first = std::find_if(workload.values.begin(), end - 1, [](std::int64_t extent) { return extent != 1; });
  return {{first, end}, formula::parse(workload.formula)};
}

}  // namespace qtune
