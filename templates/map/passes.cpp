#include "templates/map/passes.h"

#include <algorithm>
#include <map>
#include <set>

#include "tasks/formula/vocabulary.h"

namespace qtune {
namespace {

using formula::Op;
using formula::Value;
using formula::ValueId;

constexpr int kCostOfKeeping = 2;

class Planner {
 public:
  Planner(const MapAnalysis& map, const MapStyle& style)
      : map_(map), formula_(map.formula()), style_(style), costs_(formula_.values.size()) {}

  std::vector<MapPass> plan() {
    if (style_.keeping == Keeping::all_loads_first) add({}, early_loads());
    for (int stage = 0; stage <= map_.last_stage(); ++stage) add_stage(stage);
    return passes_;
  }

 private:
  std::vector<ValueId> early_loads() const {
    std::vector<ValueId> loads;
    for (ValueId id = 0; id < std::ssize(formula_.values); ++id) {
      const Value& value = formula_.values[id];
      if (value.op != Op::load || !map_.varies_in_row(id) || map_.stage_of(id) > 0) continue;
      if (!is_gathered(map_, value.address, style_)) loads.push_back(id);
    }
    return loads;
  }

  /// Each result is in the first pass that can have it.
  void add_stage(int stage) {
    MapPass pass{stage};
    std::vector<ValueId> needed;
    for (ValueId id = 0; id < std::ssize(formula_.values); ++id) {
      if (!formula::is_reduction(formula_.values[id].op) || map_.stage_of(id) != stage + 1) continue;
      pass.reductions.push_back(id);
      needed.push_back(formula_.values[id].arguments[0]);
    }
    for (int i = 0; i < std::ssize(formula_.stores); ++i) {
      const formula::Store& store = formula_.stores[i];
      if (map_.stride_of(store.address, map_.last_loop()) == 0 || map_.stage_of(store.value) != stage) continue;
      pass.stores.push_back(i);
      needed.push_back(store.value);
    }
    const std::optional<ValueId> fault = formula_.fault;
    pass.raises_fault = fault && map_.varies_in_row(*fault) && map_.stage_of(*fault) == stage;
    if (pass.raises_fault) needed.push_back(*fault);
    add(pass, needed);
  }

  void add(const MapPass& pass, const std::vector<ValueId>& needed) {
    if (needed.empty()) return;
    passes_.push_back(pass);
    present_.clear();
    for (const ValueId id : needed) provide(id);
    std::ranges::sort(passes_.back().computed);
  }

  void provide(ValueId id) {
    if (!map_.varies_in_row(id) || !present_.insert(id).second) return;
    if (makers_.contains(id) && is_worth_keeping(id)) {
      if (kept_.insert(id).second) passes_[makers_[id]].kept.push_back(id);
      costs_[id] = 1;
      return passes_.back().recalled.push_back(id);
    }
    int cost = cost_of(map_, id, style_);
    const Value& value = formula_.values[id];
    for (const ValueId input : formula::inputs_of(value)) {
      if (value.op == Op::load && formula_.values[input].op == Op::index) continue;  // an address has it as a number
      provide(input);
      cost += costs_[input];
    }
    costs_[id] = std::min(cost, kCostOfKeeping + 1);
    makers_[id] = passes_.size() - 1;
    passes_.back().computed.push_back(id);
  }

  bool is_worth_keeping(ValueId id) const {
    if (style_.keeping == Keeping::nothing || formula_.values[id].op == Op::index) return false;
    return style_.keeping != Keeping::costly || kept_.contains(id) || costs_[id] > kCostOfKeeping;
  }

  const MapAnalysis& map_;
  const formula::Formula& formula_;
  MapStyle style_;
  std::vector<MapPass> passes_;
  std::vector<int> costs_;                 // of having each value again
  std::map<ValueId, std::size_t> makers_;  // the last pass that computed each
  std::set<ValueId> kept_;
  std::set<ValueId> present_;  // in the pass that is being planned
};

}  // namespace

std::vector<MapPass> passes_of(const MapAnalysis& map, const MapStyle& style) { return Planner(map, style).plan(); }

int most_kept_at_once(const std::vector<MapPass>& passes) {
  std::set<ValueId> wanted;  // by the passes from this one on, of those before it
  std::size_t most = 0;
  for (std::size_t i = passes.size(); i-- > 0;) {
    for (const ValueId id : passes[i].kept) wanted.erase(id);
    wanted.insert(passes[i].recalled.begin(), passes[i].recalled.end());
    most = std::max(most, wanted.size());
  }
  return static_cast<int>(most);
}

bool is_gathered(const MapAnalysis& map, const formula::Address& address, const MapStyle& style) {
  return std::ranges::any_of(address.terms, [&](const formula::Address::Term& term) {
    if (map.formula().values[term.value].op == Op::index) return false;
    return map.varies_in_row(term.value) || (style.lane_loop && map.depends_on(term.value, *style.lane_loop));
  });
}

int cost_of_access(const MapAnalysis& map, const formula::Address& address, Type type, const MapStyle& style) {
  const int conversion = bytes_of(type) == 4 ? 0 : 1;
  if (!style.lane_loop) return 1 + conversion;
  const std::int64_t stride = map.stride_of(address, *style.lane_loop);
  const int lane_by_lane = 2 * style.lanes;
  if (is_gathered(map, address, style)) {
    // Mostly the lanes turn out to be neighbours, unless the computed part of the address is one of a row.
    const bool is_scattered = std::ranges::any_of(address.terms, [&](const formula::Address::Term& term) {
      return std::abs(term.stride) > 1 && map.depends_on(term.value, *style.lane_loop);
    });
    return 6 + (is_scattered ? lane_by_lane : 0);
  }
  if (stride == 0 || stride == 1) return 1 + conversion;
  const bool is_interleaved = stride == map.row_length() && stride <= 4 && map.stride_of(address, map.last_loop()) == 1;
  return is_interleaved ? 4 + conversion : lane_by_lane;
}

int cost_of(const MapAnalysis& map, ValueId id, const MapStyle& style) {
  const Value& value = map.formula().values[id];
  switch (value.op) {
    case Op::load: return cost_of_access(map, value.address, map.formula().tensors[value.position], style);
    case Op::div:
    case Op::rem:
    case Op::sqrt: return 8;
    case Op::exp:
    case Op::erf:
    case Op::gelu:
    case Op::sin:
    case Op::cos: return 14;
    case Op::log:
    case Op::tanh:
    case Op::sigmoid: return 26;
    default: return 1;
  }
}

int cost_of_point(const MapAnalysis& map, const std::vector<MapPass>& passes, const MapStyle& style) {
  int cost = 0;
  for (const MapPass& pass : passes) {
    cost += static_cast<int>(pass.recalled.size() + pass.kept.size() + pass.reductions.size());
    for (const ValueId id : pass.computed) cost += cost_of(map, id, style);
    for (const int position : pass.stores) {
      const formula::Store& store = map.formula().stores[position];
      cost += cost_of_access(map, store.address, store.type, style);
    }
  }
  return cost;
}

}  // namespace qtune
