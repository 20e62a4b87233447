// The map's formula is copied into the product, and what a plain epilogue can do is then taken off both of its ends:
//
//   x  * constants + constants    the rest    / scale, round, + zero
//      w_scale and bias_f32       formula     out_scale and out_zero
#include <algorithm>

#include "graph/whole/fusion/fusion.h"
#include "graph/whole/fusion/linear.h"
#include "graph/whole/fusion/reader.h"
#include "tasks/operators/attention.h"
#include "tasks/operators/pool.h"

namespace qtune::whole {
namespace {

bool is_elementwise(const Job& job) {
  const formula::Formula& formula = job.draft.formula;
  return job.is_map() && job.stores.size() == 1 && !formula.fault && !uses_indices(formula) &&
         std::ranges::none_of(formula.values, is_reduction, &formula::Value::op);
}

/// Whether an integer that is read is only ever made a real.
bool is_read_as_real(const Draft& draft, ValueId load) {
  return draft[load].type == Type::f32 || std::ranges::all_of(draft.formula.values, [&](const formula::Value& value) {
           return value.op == Op::real || std::ranges::count(value.arguments, load) == 0;
         });
}

class Absorber {
 public:
  Absorber(const Job& map, ValueId load, Job source, const OutputReader& reader, Agenda& agenda)
      : map_(map), load_(load), reader_(reader), agenda_(agenda), fused_(std::move(source)) {}

  std::optional<Job> absorb() && {
    const auto out = reader_.binding_at({map_.stores[0]}, store_.address);
    if (!out) return std::nullopt;
    fused_.call.tensors["out"] = *out;
    fused_.nodes.insert(map_.nodes.begin(), map_.nodes.end());
    fused_.rounds_midway |= map_.rounds_midway;
    const bool only_moves = store_.value == load_ && store_.type == output_of(fused_.call.workload).type;
    if (only_moves) return std::move(fused_);
    if (map_.draft[store_.value].type != Type::f32 || !is_read_as_real(map_.draft, load_)) return std::nullopt;
    const bool fits = is_product(fused_.call.workload) ? into_product() : into_average() || into_attention();
    return fits ? std::optional(std::move(fused_)) : std::nullopt;
  }

 private:
  std::int64_t channels() const { return reader_.extents()[channel_axis]; }

  ValueId take_quantization(const Draft& draft, ValueId stored) {
    if (!is_8bit(store_.type)) return stored;
    const auto [real, scale, zero] = quantization_of(draft, stored, store_.type);
    fused_.call.scalars.set_scalar("out_scale", scale);
    fused_.call.scalars.set_scalar("out_zero", zero);
    return real;
  }

  bool into_average() {
    if (fused_.call.workload.op != &pool_operator() || !is_8bit(store_.type)) return false;
    Pooling pooling = pooling_of(fused_.call.workload);
    if (pooling.kind == PoolKind::max || pooling.out != Type::f32) return false;
    pooling.out = store_.type;
    fused_.call.workload = workload_of(pooling);
    return take_quantization(map_.draft, store_.value) == load_;
  }

  /// The f32 tensor, if the map's value is the source's output times one with those strides along the output's axes.
  std::optional<Binding> factors_in(ValueId id, Extents strides) const {
    const Draft& draft = map_.draft;
    const std::vector<ValueId>& factors = draft[id].arguments;
    if (draft[id].op != Op::mul || std::ranges::count(factors, load_) != 1) return std::nullopt;
    const formula::Value& other = draft[factors[factors[0] == load_ ? 1 : 0]];
    if (other.op != Op::load || draft.formula.tensors[other.position] != Type::f32) return std::nullopt;
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (reader_.extents()[axis] == 1) strides[axis] = 0;
    }
    return reader_.strides_at(other.address) == strides ? std::optional(draft.tensors[other.position]) : std::nullopt;
  }

  /// Makes a step of a dense product's scale for each row. Gives the map's value that the product then computes.
  ValueId take_row_scale() {
    Product product = product_of(fused_.call.workload);
    const auto is_on_sum = [](const Step* step) { return step->stage == Stage::sum; };
    const auto user = sole_user(map_.draft, load_);
    const auto scales = user ? factors_in(*user, {0, 0, 1, 0, 0}) : std::nullopt;
    if (!scales || !product.is<Dense>() || product.out != Type::f32 ||
        !std::ranges::all_of(product.epilogue.steps, is_on_sum)) {
      return load_;
    }
    product.epilogue.add(steps::kRowScale);
    fused_.call.workload = workload_of(product);
    fused_.call.tensors["row_scale"] = *scales;
    return *user;
  }

  /// Attention takes a factor for each channel, such as smoothing leaves, and a quantization.
  bool into_attention() {
    if (fused_.call.workload.op != &attention_operator() || store_.type == Type::f16) return false;
    Attention attention = attention_of(fused_.call.workload);
    if (attention.out != Type::f32 || attention.has_factors) return false;
    if (const ValueId real = take_quantization(map_.draft, store_.value); real != load_) {
      const auto factors = factors_in(real, {0, attention.depth, 0, 0, 1});
      if (!factors) return false;
      attention.has_factors = true;
      fused_.call.tensors["out_factors"] = *factors;
    }
    attention.out = store_.type;
    fused_.call.workload = workload_of(attention);
    return true;
  }

  /// Another tensor that the map reads, as an operand of the epilogue.
  std::optional<ValueId> as_operand(const formula::Value& load, Draft& draft) const {
    const Binding& tensor = map_.draft.tensors[load.position];
    const Type type = map_.draft.formula.tensors[load.position];
    if (type == Type::f32 && reader_.strides_at(load.address) == Extents{0, 0, 0, 0, channels() > 1 ? 1 : 0}) {
      return draft.read(Op::channel, tensor, type);
    }
    const auto binding = reader_.binding_at(tensor, load.address);
    const bool takes_tensors = !product_of(fused_.call.workload).is<BatchMatmul>();
    if (!binding || !takes_tensors || (type != Type::f32 && !is_8bit(type))) return std::nullopt;
    return draft.read(Op::element, *binding, type);
  }

  bool into_product() {
    if (output_of(fused_.call.workload).type == Type::s32) {
      for (const char* scale : {"a_scale", "w_scale"}) fused_.call.tensors[scale] = {agenda_.add_reals({1})};
    }
    const ValueId computed = take_row_scale();
    Draft whole;
    const ValueId given = undo_conversion(fused_, whole);
    bool fits = true;
    DraftCopier copy(map_.draft, whole, [&](ValueId id, DraftCopier&) -> std::optional<ValueId> {
      const formula::Value& value = map_.draft[id];
      if (id == computed || (value.op == Op::real && value.arguments[0] == load_)) return given;
      if (value.op != Op::load) return std::nullopt;
      const auto operand = as_operand(value, whole);
      fits &= operand.has_value();
      return operand.value_or(given);
    });
    const ValueId stored = copy(store_.value);
    if (!fits) return false;

    const ValueId last = take_quantization(whole, stored);
    const ValueId first = take_linear_start(fused_, whole, last, agenda_);
    if (first != last) {
      fused_.result = DraftCopier(whole, fused_.draft, [&](ValueId id, DraftCopier& again) {
        if (id == first) return std::optional(fused_.draft.add({.op = Op::given}));
        return without_division(whole, id, fused_.draft, again, agenda_, channels());
      })(last);
    }
    Product product = product_of(fused_.call.workload);
    product.out = store_.type;
    fused_.call.workload = workload_of(product);
    return true;
  }

  const Job& map_;
  const formula::Store& store_ = map_.draft.formula.stores[0];
  ValueId load_;
  const OutputReader& reader_;
  Agenda& agenda_;
  Job fused_;
};

/// Of the calls that the map could join, the last to run. The others' outputs have then been written.
std::optional<Job> absorbed(const Job& map, Agenda& agenda, const Traffic& traffic) {
  std::map<std::size_t, ValueId, std::greater<>> loads;
  for (ValueId id = 0; id < std::ssize(map.draft.formula.values); ++id) {
    if (map.draft[id].op != Op::load) continue;
    if (const auto source = traffic.sole_source(map.draft.tensors[map.draft[id].position].buffer)) loads[*source] = id;
  }
  for (const auto& [position, load] : loads) {
    const Job& source = agenda.jobs[position];
    const bool is_closed = source.is_map() || (source.result && is_product(source.call.workload));
    const auto reader = is_closed ? std::nullopt : OutputReader::of(map, load, source);
    if (!reader) continue;
    if (auto fused = Absorber(map, load, source, *reader, agenda).absorb()) return fused;
  }
  return std::nullopt;
}

/// The map that does only one of the stores.
Job only_store(Job map, std::size_t position) {
  map.stores = {map.stores[position]};
  map.draft.formula.stores = {formula::Store(map.draft.formula.stores[position])};
  map.draft.formula.fault.reset();
  tidy_map(map);
  return map;
}

/// The map that does the other stores, and reads that one's value back.
Job without_store(const Job& map, std::size_t position) {
  const formula::Store& given = map.draft.formula.stores[position];
  Job rest = map;
  rest.draft = {};
  DraftCopier copy(map.draft, rest.draft, [&](ValueId id, DraftCopier& again) -> std::optional<ValueId> {
    if (id != given.value) return std::nullopt;
    return rest.draft.read(Op::load, {map.stores[position]}, given.type, again(given.address));
  });
  for (const formula::Store& store : map.draft.formula.stores) {
    if (&store != &given) rest.draft.formula.stores.push_back({copy(store.value), store.type, copy(store.address)});
  }
  rest.stores.erase(rest.stores.begin() + static_cast<std::ptrdiff_t>(position));
  tidy_map(rest);
  return rest;
}

/// A map may store an activation of a product's output, and go on to its range or its quantization. The product can
/// then store the activation in place of its own output. Gives the product, and shortens the map.
std::optional<Job> absorbed_start(Job& map, Agenda& agenda, const Traffic& traffic) {
  for (std::size_t i = 0; map.stores.size() > 1 && !map.draft.formula.fault && i < map.stores.size(); ++i) {
    const Job start = only_store(map, i);
    if (start.draft.formula.stores[0].type != Type::f32 || !is_elementwise(start)) continue;
    Job rest = without_store(map, i);
    const auto is_still_read = [&](BufferId buffer) { return std::ranges::count(rest.reads(), buffer) != 0; };
    if (std::ranges::any_of(start.reads(), is_still_read)) continue;
    if (auto fused = absorbed(start, agenda, traffic)) {
      map = std::move(rest);
      return fused;
    }
  }
  return std::nullopt;
}

}  // namespace

void fuse_epilogues(Agenda& agenda) {
  const Traffic traffic(agenda);
  std::vector<Job> jobs;
  for (Job& job : agenda.jobs) {
    if (is_elementwise(job)) {
      job = absorbed(job, agenda, traffic).value_or(job);
    } else if (auto start = absorbed_start(job, agenda, traffic)) {
      jobs.push_back(std::move(*start));
    }
    jobs.push_back(job);
  }
  agenda.jobs = std::move(jobs);
}

}  // namespace qtune::whole
