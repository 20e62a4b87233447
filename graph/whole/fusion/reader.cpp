#include "graph/whole/fusion/reader.h"

#include <algorithm>
#include <cmath>

#include "graph/whole/flow.h"
#include "tasks/operators/pool.h"

namespace qtune::whole {

std::optional<OutputReader> OutputReader::of(const Job& map, ValueId load, const Job& source) {
  const formula::Value& read = map.draft[load];
  const auto reads_too = [&](const formula::Value& other) {
    return other.op == Op::load && other.position == read.position;
  };
  const auto own_strides = loop_strides(map, read.address);
  const Runs runs = runs_at(output_of(source.call.workload).shape, sizes_of(source.call.workload));
  if (std::ranges::count_if(map.draft.formula.values, reads_too) != 1 || !own_strides ||
      !is_dense(map.loops, *own_strides) || elements_of(map.loops) != runs.elements()) {
    return std::nullopt;
  }
  const Workload& workload = source.call.workload;
  const std::int64_t channels = is_product(workload) ? dimensions_of(product_of(workload)).channels : runs.length;
  OutputReader reader;
  reader.map_ = &map;
  reader.own_strides_ = *own_strides;
  reader.extents_ = {runs.batch, runs.heads, runs.rows, runs.length / channels, channels};
  reader.order_ = plain_order(reader.extents_.size());
  const auto& strides = source.call.tensors.at("out").strides;
  if (strides && runs.heads > 1 && (*strides)[head_axis] < (*strides)[row_axis]) {
    std::swap(reader.order_[head_axis], reader.order_[row_axis]);
  }
  return reader;
}

std::optional<Extents> OutputReader::strides_at(const Address& address) const {
  const auto by_loop = loop_strides(*map_, address);
  if (!by_loop || address.offset != 0 || std::ranges::min(*by_loop) < 0) return std::nullopt;
  Extents loops = plain_order(by_loop->size());
  std::ranges::sort(loops, std::greater(), [&](std::int64_t loop) { return own_strides_[loop]; });
  Walk walk;
  for (const std::int64_t loop : loops) walk.push_back({map_->loops[loop], (*by_loop)[loop]});
  Extents lying;
  for (const std::int64_t axis : order_) lying.push_back(extents_[axis]);
  const auto in_order = strides_of(join({walk}), lying);
  if (!in_order) return std::nullopt;
  Extents strides(order_.size());
  for (std::size_t i = 0; i < order_.size(); ++i) strides[order_[i]] = (*in_order)[i];
  return strides;
}

std::optional<Binding> OutputReader::binding_at(Binding tensor, const Address& address) const {
  const auto strides = strides_at(address);
  const auto has = [&](OutputAxis axis, std::int64_t stride) {
    return extents_[axis] == 1 || (*strides)[axis] == stride;
  };
  if (!strides || !has(channel_axis, 1) || !has(pixel_axis, extents_[channel_axis])) return std::nullopt;
  tensor.strides = {(*strides)[batch_axis], (*strides)[head_axis], (*strides)[row_axis]};
  return tensor;
}

bool uses_indices(const formula::Formula& formula) {
  const auto is_index = [&](ValueId id) { return formula.values[id].op == Op::index; };
  return std::ranges::any_of(formula.stores, is_index, &formula::Store::value) ||
         std::ranges::any_of(formula.values, [&](const formula::Value& value) {
           return std::ranges::any_of(value.arguments, is_index);
         });
}

ValueId undo_conversion(Job& product, Draft& draft) {
  Product own = product_of(product.call.workload);
  const Operands& scalars = product.call.scalars;
  const bool has_clamp = std::erase(own.epilogue.steps, &steps::kClamp) != 0;
  const auto bound = [&](const char* name, int usual) {
    return has_clamp ? draft.scalar(scalars.scalar<float>(name)) : draft.literal(usual);
  };
  ValueId real = draft.add({.op = Op::given});
  if (is_8bit(own.out)) {
    real = draft.apply(Op::round, {draft.apply(Op::div, {real, draft.scalar(scalars.scalar<float>("out_scale"))})});
    if (const int zero = scalars.scalar<int>("out_zero"); zero != 0) {
      real = draft.apply(Op::add, {real, draft.scalar(static_cast<float>(zero))});
    }
    real = draft.saturate(real, bound("lo", lowest_of(own.out)), bound("hi", highest_of(own.out)));
    product.rounds_midway = true;
  } else if (has_clamp) {
    const ValueId lo = bound("lo", 0);
    const ValueId hi = bound("hi", 0);
    real = draft.apply(Op::select, {draft.apply(Op::less, {real, lo}), lo, real});  // NaN stays NaN
    real = draft.apply(Op::select, {draft.apply(Op::less, {hi, real}), hi, real});
  }
  if (own.out == Type::f16) real = draft.apply(Op::to_half, {real});
  own.out = Type::f32;
  product.call.workload = workload_of(own);
  return real;
}

Quantization quantization_of(const Draft& draft, ValueId stored, Type type) {
  Quantization found{stored};
  float number = 0;
  const auto rounded = draft.with_constant(stored, Op::add, number);
  if (rounded && draft[*rounded].op == Op::round && number == std::floor(number) &&
      number >= static_cast<float>(lowest_of(type)) && number <= static_cast<float>(highest_of(type))) {
    found = {draft[*rounded].arguments[0], 1, static_cast<std::int32_t>(number)};
  }
  const auto real = draft.with_constant(found.real, Op::div, number);
  return real && number > 0 && std::isnormal(1 / number) ? Quantization{*real, number, found.zero} : found;
}

std::optional<ValueId> without_division(const Draft& from, ValueId id, Draft& to, DraftCopier& copy, Agenda& agenda,
                                        std::int64_t channels) {
  if (from[id].op != Op::div || from[id].type != Type::f32) return std::nullopt;
  const ValueId divisor = from[id].arguments[1];
  std::vector<float> factors;
  if (from.constant(divisor)) factors = {*from.constant(divisor)};
  if (from[divisor].op == Op::channel)
    factors = agenda.numbers(from.tensors[from[divisor].position], Type::f32, channels);
  for (float& factor : factors) factor = 1 / factor;
  if (factors.empty() || !std::ranges::all_of(factors, [](float factor) { return std::isnormal(factor); }))
    return std::nullopt;
  const ValueId dividend = copy(from[id].arguments[0]);
  const ValueId factor =
      factors.size() == 1 ? to.scalar(factors[0]) : to.read(Op::channel, {agenda.add_reals(factors)}, Type::f32);
  return to.apply(Op::mul, {dividend, factor});
}

std::vector<float> constant_operand(const Job& product, const std::string& name, const Agenda& agenda, float usual) {
  const std::vector<Operand> operands = operands_of(product.call.workload);
  const auto operand = std::ranges::find(operands, name, &Operand::name);
  if (operand == operands.end() || !product.call.tensors.contains(name)) return {usual};
  const bool is_single = name == "w_scale" && product.call.scalars.scalar<int>("w_scale_per_channel") == 0;
  const std::int64_t count = is_single ? 1 : operand->shape.length.at(sizes_of(product.call.workload));
  return agenda.numbers(product.call.tensors.at(name), operand->type, count);
}

}  // namespace qtune::whole
