#include "graph/whole/map_writer.h"

#include <algorithm>
#include <set>
#include <utility>

#include "graph/whole/indices.h"

namespace qtune::whole {
namespace {

// Room for what one more primitive, and an epilogue that takes the map in, may add.
constexpr int kValueBudget = formula::kMostValues / 2;
constexpr int kScalarBudget = formula::kMostScalars - 8;

struct StoreFirst : std::exception {
  explicit StoreFirst(Ref which) : tensor(which) {}
  Ref tensor;
};

/// Asks for a further loop inside the tensor's own, for a reduction to run along.
struct AddLoop : std::exception {
  explicit AddLoop(std::int64_t length) : extent(length) {}
  std::int64_t extent;
};

struct Nest {
  Extents loops;
  bool has_added_loop = false;
};

Address address_in(Ref tensor, const Indices& indices) {
  return address_of(indices, strides_in(tensor->shape, tensor->order));
}

class Writer {
 public:
  Writer(const Nest& nest, const Agenda& agenda, const Locations& locations, const std::vector<int>& uses)
      : nest_(nest), agenda_(agenda), locations_(locations), uses_(uses), indexer_(draft_, nest.loops) {
    written_.job.loops = nest.loops;
    indexer_.may_split_last_loop = !nest.has_added_loop;
  }

  WrittenMap write(Ref root, const Extents& order) && {
    root_ = root;
    const Indices indices = root_indices(order);
    store(root, indices, root_position());
    const Ref companion = root->companion;
    if (companion != nullptr && !locations_.is_stored(companion) && companion->order == order) {
      store(companion, indices, root_position());
    }
    if (written_.job.loops.empty()) written_.job.loops = {1};
    return std::move(written_);
  }

 private:
  /// The loops visit the root's elements in the order in which they will lie.
  Address root_position() {
    Address position;
    for (std::size_t loop = 0; loop < nest_.loops.size() - (nest_.has_added_loop ? 1 : 0); ++loop) {
      position = plus(indexer_.loop(loop), position, nest_.loops[loop]);
    }
    return position;
  }

  Indices root_indices(const Extents& order) {
    Extents lying;
    for (const std::int64_t axis : order) lying.push_back(root_->shape[axis]);
    const Indices in_order = indexer_.indices_of(root_position(), lying);
    Indices indices(order.size());
    for (std::size_t i = 0; i < order.size(); ++i) indices[order[i]] = in_order[i];
    return indices;
  }

  void store(Ref tensor, const Indices& indices, const Address& address) {
    ValueId stored = value(tensor, indices);
    if (std::ranges::count(written_.stored, tensor) != 0) return;
    if (is_8bit(tensor->type) && unrounded_.contains(stored) && unrounded_.at(stored).second == tensor->type) {
      stored = unrounded_.at(stored).first;  // the store rounds and saturates
    }
    // The root is reached last and comes first.
    const auto place = tensor == root_ ? 0 : std::ssize(written_.stored);
    written_.stored.insert(written_.stored.begin() + place, tensor);
    draft_.formula.stores.insert(draft_.formula.stores.begin() + place, {stored, tensor->type, address});
  }

  std::uint64_t all_loops() const { return (std::uint64_t{1} << nest_.loops.size()) - 1; }
  std::uint64_t outer_loops() const { return all_loops() >> 1; }

  /// Whether each element is visited at one point, or in one row.
  bool visits_each_once(Ref tensor, const Indices& indices) const {
    const Address address = address_in(tensor, indices);
    auto strides = loop_strides(written_.job, address);
    if (!strides || address.offset != 0) return false;
    Extents loops = nest_.loops;
    if (!loops.empty() && strides->back() == 0) loops.back() = 1;
    return elements_of(loops) == tensor->elements() && is_dense(loops, *strides);
  }

  void require_worth_computing(Ref tensor, const Indices& indices) const {
    if (tensor == root_ || is_cheap(tensor)) return;
    const bool is_repeated = (indexer_.loops_of(indices) & outer_loops()) != outer_loops();
    const bool is_shared = uses_[tensor->id] > 1;
    const bool is_asked_twice = known_.contains(tensor);
    if ((tensor->is_constant && !root_->is_constant) || is_repeated || is_asked_twice ||
        (is_shared && !visits_each_once(tensor, indices))) {
      throw StoreFirst(with_its_rows(tensor));
    }
  }

  /// Whether computing the tensor from those in memory takes a reduction.
  bool needs_reduction(Ref tensor, std::set<Ref>& seen) const {
    if (locations_.is_stored(tensor) || !seen.insert(tensor).second) return false;
    if (tensor->form != Form::pointwise) return tensor->form == Form::reduce;
    return std::ranges::any_of(tensor->inputs, [&](Ref input) { return needs_reduction(input, seen); });
  }

  /// What to store first for a tensor that this map cannot compute. If that is a statistic of rows which the map reads
  /// across, such as a LayerNorm's mean before a pooling, one map can compute it and the normalized rows too.
  Ref with_its_rows(Ref statistic) const {
    if (askers_.empty()) return statistic;
    const Ref reader = askers_.back();
    const auto is_like_reader = [&](Ref asker) {
      return asker->form >= Form::pointwise && asker->form <= Form::guard && asker->shape == reader->shape;
    };
    const auto beyond = std::find_if_not(askers_.rbegin(), askers_.rend(), is_like_reader);
    if (beyond == askers_.rbegin() || beyond == askers_.rend() || reader->rank() == 0) return statistic;
    Extents one_for_each_row = reader->shape;
    one_for_each_row[reader->order.back()] = 1;
    std::set<Ref> seen;
    return statistic->shape == one_for_each_row && needs_reduction(statistic, seen) ? *std::prev(beyond) : statistic;
  }

  void require_room() const {
    const formula::Formula& formula = draft_.formula;
    const bool is_full = std::ssize(formula.values) > kValueBudget || formula.scalars > kScalarBudget ||
                         std::ssize(formula.tensors) > formula::kMostTensors;
    if (is_full && last_computed_ != nullptr) throw StoreFirst(last_computed_);
  }

  ValueId value(Ref tensor, const Indices& indices) {
    if (const auto entry = known_.find(tensor); entry != known_.end()) {
      for (const auto& [where, known] : entry->second) {
        if (where == indices) return known;
      }
    }
    if (const auto loaded = load(tensor, indices)) return *loaded;
    require_worth_computing(tensor, indices);
    askers_.push_back(tensor);
    const ValueId computed = compute(tensor, indices);
    askers_.pop_back();
    require_room();
    known_[tensor].emplace_back(indices, computed);
    if (!tensor->is_view()) written_.job.nodes.insert(tensor->nodes.begin(), tensor->nodes.end());
    if (tensor == root_ || tensor->is_view() || tensor->form == Form::iota) return computed;
    if (!is_cheap(tensor) || last_computed_ == nullptr) last_computed_ = tensor;
    const bool has_room = std::ssize(written_.stored) + 2 < formula::kMostStores;
    if (!is_cheap(tensor) && uses_[tensor->id] > 1 && has_room) store(tensor, indices, address_in(tensor, indices));
    return computed;
  }

  /// An input that broadcasts.
  ValueId input(Ref tensor, std::size_t position, Indices indices) {
    const Ref source = tensor->inputs[position];
    for (std::size_t axis = 0; axis < indices.size(); ++axis) {
      if (source->shape[axis] == 1) indices[axis] = {};
    }
    return value(source, indices);
  }

  std::optional<ValueId> load(Ref tensor, const Indices& indices) {
    const auto location = locations_.find(tensor);
    const auto strides = location ? strides_of(location->walk, tensor->shape) : std::nullopt;
    if (!strides) return std::nullopt;
    Address address = plus({location->offset}, address_of(indices, *strides));
    // The offset goes into the binding, so that the parts of a Split share a kernel.
    const std::int64_t first = indexer_.bounds_of(address).least;
    address.offset -= first;
    const Binding binding{location->buffer, first * bytes_of(tensor->type)};
    if (!address.terms.empty() || agenda_.contents(binding).empty()) {
      return draft_.read(Op::load, binding, tensor->type, address);
    }
    const double number =
        element_of(tensor->type, reinterpret_cast<const std::uint8_t*>(agenda_.contents(binding).data()), 0);
    if (!tensor->is_real()) return draft_.integer(static_cast<std::int64_t>(number));
    return base_of(tensor)->is_literal ? draft_.literal(number) : draft_.scalar(static_cast<float>(number));
  }

  ValueId compute(Ref tensor, const Indices& indices) {
    switch (tensor->form) {
      case Form::iota: return indexer_.value_of(indices[tensor->numbers[0]]);
      case Form::broadcast:
      case Form::convert: return input(tensor, 0, indices);
      case Form::pointwise: return pointwise(tensor, indices);
      case Form::quantize: return quantize(tensor, indices);
      case Form::dequantize: return dequantize(tensor, indices);
      case Form::guard: return guard(tensor, indices);
      case Form::take: return take(tensor, indices);
      case Form::concat: return concat(tensor, indices);
      case Form::reduce: return reduce(tensor, indices);
      default: return value(tensor->inputs.at(0), before_view(tensor, indices));
    }
  }

  Indices before_view(Ref view, const Indices& indices) {
    if (view->form == Form::reshape) {
      const Address position = address_of(indices, strides_in(view->shape, plain_order(view->rank())));
      return indexer_.indices_of(position, view->inputs[0]->shape);
    }
    Indices before = indices;
    if (view->form == Form::slice) {
      before[view->numbers[0]] = plus({view->numbers[1]}, indices[view->numbers[0]], view->numbers[2]);
    } else {
      for (std::size_t axis = 0; axis < indices.size(); ++axis) before[view->numbers[axis]] = indices[axis];
    }
    return before;
  }

  /// An integer that was quantized in this map has never left its f32.
  ValueId real_of(ValueId integer) {
    return unrounded_.contains(integer) ? draft_[integer].arguments[0] : draft_.apply(Op::real, {integer});
  }

  ValueId pointwise(Ref tensor, const Indices& indices) {
    std::vector<ValueId> arguments;
    arguments.reserve(tensor->inputs.size());
    for (std::size_t i = 0; i < tensor->inputs.size(); ++i) arguments.push_back(input(tensor, i, indices));
    return tensor->op == Op::real ? real_of(arguments[0]) : draft_.apply(tensor->op, arguments);
  }

  ValueId quantize(Ref tensor, const Indices& indices) {
    ValueId steps = draft_.apply(Op::div, {input(tensor, 0, indices), input(tensor, 1, indices)});
    ValueId rounded = draft_.apply(Op::round, {steps});
    if (tensor->inputs.size() > 2) steps = rounded = draft_.apply(Op::add, {rounded, input(tensor, 2, indices)});
    const ValueId saturated =
        draft_.saturate(rounded, draft_.literal(lowest_of(tensor->type)), draft_.literal(highest_of(tensor->type)));
    const ValueId integer = draft_.apply(Op::truncate, {saturated});
    unrounded_[integer] = {steps, tensor->type};
    return integer;
  }

  ValueId dequantize(Ref tensor, const Indices& indices) {
    const ValueId integer = input(tensor, 0, indices);
    written_.job.rounds_midway |= unrounded_.contains(integer);
    ValueId real = real_of(integer);
    if (tensor->inputs.size() > 2) real = draft_.apply(Op::sub, {real, input(tensor, 2, indices)});
    return draft_.apply(Op::mul, {real, input(tensor, 1, indices)});
  }

  ValueId guard(Ref tensor, const Indices& indices) {
    const ValueId guarded = input(tensor, 0, indices);
    const ValueId condition = input(tensor, 1, indices);
    std::optional<ValueId>& fault = draft_.formula.fault;
    fault = fault ? draft_.apply(Op::max, {*fault, condition}) : condition;
    std::string& complaint = written_.job.complaint;
    if (complaint.find(tensor->complaint) == std::string::npos) {
      complaint.insert(0, tensor->complaint + (complaint.empty() ? "" : "; or "));
    }
    return guarded;
  }

  ValueId take(Ref tensor, const Indices& indices) {
    const Ref data = tensor->inputs[0];
    // An element may be taken any number of times.
    Ref source = data;
    while (is_cheap(source) && !source->inputs.empty() && !locations_.is_stored(source)) source = source->inputs[0];
    if (!is_cheap(source) && !locations_.is_stored(source)) throw StoreFirst(source);
    Indices taken;
    for (std::size_t axis = 0; axis < data->rank(); ++axis) {
      const Ref positions = tensor->inputs[axis + 1];
      if (positions->form != Form::iota) {
        taken.push_back(indexer_.clamped(input(tensor, axis + 1, indices), data->shape[axis]));
      } else {
        const Address position = positions->elements() == 1 ? Address() : indices[positions->numbers[0]];
        taken.push_back(indexer_.clamped(position, data->shape[axis]));
      }
    }
    return value(data, taken);
  }

  ValueId concat(Ref tensor, const Indices& indices) {
    const std::size_t axis = tensor->numbers[0];
    const auto [least, most] = indexer_.bounds_of(indices[axis]);
    std::optional<ValueId> chosen;
    std::int64_t end = 0;
    for (const Ref part : tensor->inputs) {
      const std::int64_t start = std::exchange(end, end + part->shape[axis]);
      if (end <= least || start > most) continue;
      Indices inside = indices;
      inside[axis] = indexer_.clamped(plus({-start}, indices[axis]), part->shape[axis]);
      const ValueId own = value(part, inside);
      if (!chosen) {
        chosen = own;
        continue;
      }
      const ValueId is_earlier = draft_.apply(Op::less, {indexer_.value_of(indices[axis]), draft_.integer(start)});
      chosen = draft_.apply(Op::select, {is_earlier, *chosen, own});
    }
    return *chosen;
  }

  ValueId reduce(Ref tensor, Indices indices) {
    const std::size_t axis = tensor->numbers[0];
    const std::int64_t extent = tensor->inputs[0]->shape[axis];
    const std::uint64_t loops = indexer_.loops_of(indices);
    if (loops == all_loops() && indexer_.may_split_last_loop &&
        (tensor == root_ || visits_each_once(tensor, indices))) {
      throw AddLoop(extent);
    }
    if (nest_.loops.empty() || loops != outer_loops() || nest_.loops.back() != extent) {
      throw StoreFirst(tensor);
    }
    indexer_.may_split_last_loop = false;
    indices[axis] = indexer_.loop(nest_.loops.size() - 1);
    return draft_.apply(tensor->op, {value(tensor->inputs[0], indices)});
  }

  const Nest& nest_;
  const Agenda& agenda_;
  const Locations& locations_;
  const std::vector<int>& uses_;
  WrittenMap written_;
  Draft& draft_ = written_.job.draft;
  Indexer indexer_;
  Ref root_ = nullptr;
  std::vector<Ref> askers_;      // that wait for a value, from the root on
  Ref last_computed_ = nullptr;  // storing it shortens the formula
  std::map<Ref, std::vector<std::pair<Indices, ValueId>>> known_;
  std::map<ValueId, std::pair<ValueId, Type>> unrounded_;  // for a quantized integer: the real that a store takes
};

}  // namespace

std::variant<WrittenMap, Ref> write_map(Ref tensor, const Extents& order, const Agenda& agenda,
                                        const Locations& locations, const std::vector<int>& uses) {
  // The tensor's axes cut this one loop apart, as those of the views inside it will.
  Nest nest{tensor->elements() == 1 ? Extents() : Extents{tensor->elements()}};
  while (true) {
    try {
      return Writer(nest, agenda, locations, uses).write(tensor, order);
    } catch (const SplitLoop& split) {
      nest.loops[split.loop] /= split.inner_extent;
      nest.loops.insert(nest.loops.begin() + static_cast<std::ptrdiff_t>(split.loop) + 1, split.inner_extent);
    } catch (const AddLoop& added) {
      nest.loops.push_back(added.extent);
      nest.has_added_loop = true;
    } catch (const StoreFirst& first) {
      return first.tensor;
    }
  }
}

}  // namespace qtune::whole
