// The merged product writes its siblings' outputs side by side in each row, and their readers get other strides.
// Whatever differs between the siblings' epilogues becomes a vector with a value for each channel.
#include <algorithm>
#include <ranges>
#include <tuple>

#include "graph/whole/fusion/fusion.h"
#include "graph/whole/fusion/reader.h"
#include "tasks/operators/product.h"

namespace qtune::whole {
namespace {

std::int64_t columns_of(const Job& dense) { return gemm_of(product_of(dense.call.workload)).n; }

/// The same tensor, once its buffer's rows of `columns` start at column `first` of rows of `all_columns`. None if a
/// run would cross the end of a row.
std::optional<Binding> rebound(Binding tensor, const Operand& operand, const Sizes& sizes, std::int64_t first,
                               std::int64_t columns, std::int64_t all_columns) {
  if (!tensor.strides) return std::nullopt;
  const Runs runs = runs_at(operand.shape, sizes);
  const std::array extents{runs.batch, runs.heads, runs.rows};
  const std::int64_t offset = tensor.offset_bytes / bytes_of(operand.type);
  std::int64_t end = offset % columns + runs.length;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    std::int64_t& stride = tensor.strides->at(axis);
    end += stride % columns * (extents.at(axis) - 1);
    stride = stride / columns * all_columns + stride % columns;
  }
  tensor.offset_bytes = (offset / columns * all_columns + first + offset % columns) * bytes_of(operand.type);
  return end <= columns ? std::optional(tensor) : std::nullopt;
}

/// Whether the job takes the buffer only as strided operands, which can be moved.
bool can_follow(const Job& reader, BufferId buffer, std::int64_t columns) {
  if (reader.is_map() || std::ranges::count(reader.draft.tensors, buffer, &Binding::buffer) != 0) return false;
  return std::ranges::all_of(operands_of(reader.call.workload), [&](const Operand& operand) {
    const auto tensor = reader.call.tensors.find(std::string(operand.name));
    return tensor == reader.call.tensors.end() || tensor->second.buffer != buffer ||
           rebound(tensor->second, operand, sizes_of(reader.call.workload), 0, columns, columns);
  });
}

bool describes_activations(const std::string& operand) { return operand.starts_with('a') || operand == "row_scale"; }

bool can_merge(const Job& job, const Agenda& agenda, const Traffic& traffic) {
  if (job.call.workload.op != &dense_operator()) return false;
  const Product product = product_of(job.call.workload);
  if (steps::residual_of(product.epilogue) || product.epilogue.has(steps::kClamp) || product.out == Type::s32)
    return false;
  const auto is_constant = [&](const Binding& tensor) { return !agenda.contents(tensor).empty(); };
  const auto is_shared_or_constant = [&](const auto& operand) {
    return describes_activations(operand.first) || operand.first == "out" || is_constant(operand.second);
  };
  const Binding& out = job.call.tensors.at("out");
  const bool is_plain = gemm_of(product).m == 1 || (*out.strides)[row_axis] == columns_of(job);
  return is_plain && product.constant_weights && traffic.is_inner[out.buffer] &&
         std::ranges::all_of(job.call.tensors, is_shared_or_constant) &&
         std::ranges::all_of(job.draft.tensors, is_constant) &&
         std::ranges::count(job.draft.formula.values, Op::element, &formula::Value::op) == 0 &&
         std::ranges::all_of(traffic.readers[out.buffer], [&](std::size_t reader) {
           return can_follow(agenda.jobs[reader], out.buffer, columns_of(job));
         });
}

/// Equal for products that read the same activations in the same way.
Extents family_of(const Job& job) {
  const Product product = product_of(job.call.workload);
  Extents family{gemm_of(product).m,
                 gemm_of(product).k,
                 static_cast<std::int64_t>(product.w),
                 static_cast<std::int64_t>(product.w_layout),
                 static_cast<std::int64_t>(product.out),
                 (*job.call.tensors.at("a").strides)[row_axis]};
  for (const auto& [name, tensor] : job.call.tensors) {
    if (describes_activations(name))
      family.insert(family.end(), {static_cast<std::int64_t>(tensor.buffer), tensor.offset_bytes});
  }
  return family;
}

class Merger {
 public:
  Merger(std::vector<Job> siblings, Agenda& agenda) : siblings_(std::move(siblings)), agenda_(agenda) {}

  /// Without its output. None if the siblings' formulas differ by more than their constants.
  std::optional<Job> merge() && {
    const bool is_quantized = is_8bit(product_.out);
    const auto is_linear = [&](const Job& job) {
      return !job.result && (!is_quantized || out_zero(job) == out_zero(siblings_[0]));
    };
    const bool has_formula = !std::ranges::all_of(siblings_, is_linear);
    merged_.call = siblings_[0].call;
    if (has_formula && !merge_formulas()) return std::nullopt;
    merged_.call.scalars.set_scalar("out_scale", 1.0F);
    merged_.call.scalars.set_scalar("w_scale_per_channel", 1);
    const bool folds_scale = is_quantized && !has_formula;
    merge_reals("w_scale", folds_scale);
    for (const Job& job : siblings_) {
      const Product own = product_of(job.call.workload);
      for (const Step* step : own.epilogue.steps) product_.epilogue.add(*step);
      if (own.w_zero != ZeroPoint::none) product_.w_zero = ZeroPoint::channel;
      merged_.nodes.insert(job.nodes.begin(), job.nodes.end());
      merged_.rounds_midway |= job.rounds_midway;
    }
    if (product_.epilogue.has(steps::kBiasF32)) merge_reals("bias_f32", folds_scale);
    if (product_.epilogue.has(steps::kBiasI32)) merge_integers("bias_i32", Type::s32);
    if (product_.w_zero != ZeroPoint::none) merge_integers("w_zero", product_.w);
    merge_weights();
    merged_.call.workload = workload_of(product_);
    return std::move(merged_);
  }

 private:
  static int out_zero(const Job& job) { return job.call.scalars.scalar<int>("out_zero"); }
  static float out_scale(const Job& job) { return job.call.scalars.scalar<float>("out_scale"); }

  void merge_reals(const std::string& name, bool folds_scale) {
    std::vector<float> all;
    for (const Job& job : siblings_) {
      const std::vector<float> own = constant_operand(job, name, agenda_, 0);
      for (std::int64_t i = 0; i < columns_of(job); ++i)
        all.push_back(own[i % own.size()] / (folds_scale ? out_scale(job) : 1));
    }
    merged_.call.tensors[name] = {agenda_.add_reals(all)};
  }

  void merge_integers(const std::string& name, Type type) {
    const std::size_t width = bytes_of(type);
    std::string all;
    for (const Job& job : siblings_) {
      const std::size_t count = constant_operand(job, name, agenda_, 0).size();
      const std::string own = job.call.tensors.contains(name)
                                  ? std::string(agenda_.contents(job.call.tensors.at(name)).substr(0, count * width))
                                  : std::string(width, '\0');
      for (std::int64_t i = 0; i < columns_of(job); ++i) all.append(own, i % count * width, width);
    }
    merged_.call.tensors[name] = {agenda_.add_constant(std::move(all))};
  }

  void merge_weights() {
    auto& [m, n, k] = std::get<Dense>(product_.shape);
    const std::int64_t lines = product_.w_layout == WeightLayout::kn ? k : 1;
    std::vector<std::size_t> line_bytes;
    n = 0;
    for (const Job& job : siblings_) {
      n += columns_of(job);
      line_bytes.push_back(columns_of(job) * k / lines * bytes_of(product_.w));
    }
    std::string all;
    all.reserve(n * k * bytes_of(product_.w));
    for (std::int64_t line = 0; line < lines; ++line) {
      for (std::size_t i = 0; i < siblings_.size(); ++i) {
        all.append(agenda_.contents(siblings_[i].call.tensors.at("w")).substr(line * line_bytes[i], line_bytes[i]));
      }
    }
    merged_.call.tensors["w"] = {agenda_.add_constant(std::move(all))};
  }

  /// The output's own quantization becomes the end of each formula.
  bool merge_formulas() {
    std::vector<ValueId> results;
    for (Job& job : siblings_) {
      Draft& draft = job.draft;
      ValueId result = job.result ? *job.result : draft.add({.op = Op::given});
      if (is_8bit(product_.out)) {
        result = draft.apply(Op::round, {draft.apply(Op::mul, {result, draft.scalar(1 / out_scale(job))})});
        result = draft.apply(Op::add, {result, draft.scalar(static_cast<float>(out_zero(job)))});
      }
      results.push_back(result);
    }
    merged_.call.scalars.set_scalar("out_zero", 0);
    merged_.result = merge_values(results);
    return merged_.result && std::ssize(merged_.draft.tensors) <= formula::kMostTensors;
  }

  std::vector<float> constants_of(std::size_t sibling, ValueId id) const {
    const Draft& draft = siblings_[sibling].draft;
    const std::int64_t columns = columns_of(siblings_[sibling]);
    if (draft[id].op == Op::channel) return agenda_.numbers(draft.tensors[draft[id].position], Type::f32, columns);
    return std::vector<float>(draft.constant(id) && draft[id].type == Type::f32 ? columns : 0,
                              draft.constant(id).value_or(0));
  }

  /// `ids` has a value of each sibling's draft.
  std::optional<ValueId> merge_values(const std::vector<ValueId>& ids) {
    if (const auto known = merged_values_.find(ids); known != merged_values_.end()) return known->second;
    const auto value = [&](std::size_t sibling) { return siblings_[sibling].draft[ids[sibling]]; };
    const auto all = std::views::iota(std::size_t{0}, ids.size());
    std::optional<ValueId>& merged = merged_values_[ids];
    if (value(0).op == Op::literal && std::ranges::all_of(all, [&](std::size_t i) { return value(i) == value(0); })) {
      return merged = merged_.draft.add(value(0));
    }
    if (std::ranges::all_of(all, [&](std::size_t i) { return !constants_of(i, ids[i]).empty(); })) {
      std::vector<float> numbers;
      for (const std::size_t i : all) std::ranges::copy(constants_of(i, ids[i]), std::back_inserter(numbers));
      const bool is_one = std::ranges::count(numbers, numbers[0]) == std::ssize(numbers);
      return merged = is_one ? merged_.draft.scalar(numbers[0])
                             : merged_.draft.read(Op::channel, {agenda_.add_reals(numbers)}, Type::f32);
    }
    if (!std::ranges::all_of(
            all, [&](std::size_t i) { return value(i).op == value(0).op && value(i).type == value(0).type; })) {
      return merged = merge_values_with_identities(ids);
    }
    if (value(0).arguments.empty() && value(0).op != Op::given) return std::nullopt;
    formula::Value joint = value(0);
    for (std::size_t position = 0; position < joint.arguments.size(); ++position) {
      std::vector<ValueId> arguments;
      arguments.reserve(ids.size());
      for (const std::size_t i : all) arguments.push_back(value(i).arguments[position]);
      const auto argument = merge_values(arguments);
      if (!argument) return std::nullopt;
      joint.arguments[position] = *argument;
    }
    return merged = merged_.draft.add(joint);
  }

  /// Where one sibling adds, subtracts or multiplies by a constant, those that do not are given 0 or 1 to do it with.
  std::optional<ValueId> merge_values_with_identities(std::vector<ValueId> ids) {
    const auto takes_constant = [&](std::size_t i, Op op) {
      const formula::Value& value = siblings_[i].draft[ids[i]];
      return value.op == op && !constants_of(i, value.arguments[1]).empty();
    };
    const auto all = std::views::iota(std::size_t{0}, ids.size());
    if (std::ranges::any_of(all, [&](std::size_t i) { return siblings_[i].draft[ids[i]].type != Type::f32; }))
      return std::nullopt;
    for (const Op op : {Op::mul, Op::add, Op::sub}) {
      if (std::ranges::none_of(all, [&](std::size_t i) { return takes_constant(i, op); })) continue;
      for (const std::size_t i : all) {
        Draft& draft = siblings_[i].draft;
        if (!takes_constant(i, op)) ids[i] = draft.apply(op, {ids[i], draft.scalar(op == Op::mul ? 1 : 0)});
      }
      return merge_values(ids);
    }
    return std::nullopt;
  }

  std::vector<Job> siblings_;
  Agenda& agenda_;
  Product product_ = product_of(siblings_[0].call.workload);
  Job merged_;
  std::map<std::vector<ValueId>, std::optional<ValueId>> merged_values_;
};

/// Gives the readers of a sibling's output its place in the merged one, from column `first` on.
void move_output(const Job& sibling, const Job& merged, std::int64_t first, Agenda& agenda, const Traffic& traffic) {
  const BufferId from = sibling.call.tensors.at("out").buffer;
  const BufferId to = merged.call.tensors.at("out").buffer;
  const auto [m, n, k] = gemm_of(product_of(sibling.call.workload));
  agenda.moved_to[from] = {to, first, {{m, columns_of(merged)}, {n, 1}}};
  for (const std::size_t position : traffic.readers[from]) {
    Invocation& reader = agenda.jobs[position].call;
    for (const Operand& operand : operands_of(reader.workload)) {
      const auto tensor = reader.tensors.find(std::string(operand.name));
      if (tensor == reader.tensors.end() || tensor->second.buffer != from) continue;
      tensor->second = *rebound(tensor->second, operand, sizes_of(reader.workload), first, n, columns_of(merged));
      tensor->second.buffer = to;
    }
  }
}

}  // namespace

void merge_siblings(Agenda& agenda) {
  const Traffic traffic(agenda);
  std::map<Extents, std::vector<std::size_t>> families;
  for (std::size_t position = 0; position < agenda.jobs.size(); ++position) {
    if (can_merge(agenda.jobs[position], agenda, traffic))
      families[family_of(agenda.jobs[position])].push_back(position);
  }
  for (const auto& [family, positions] : families) {
    if (positions.size() < 2) continue;
    std::vector<Job> siblings;
    for (const std::size_t position : positions) siblings.push_back(agenda.jobs[position]);
    std::optional<Job> merged = Merger(siblings, agenda).merge();
    if (!merged) continue;
    const Operand out = output_of(merged->call.workload);
    const std::int64_t elements = runs_at(out.shape, sizes_of(merged->call.workload)).elements();
    if (elements > kMaxTensorElements) continue;
    merged->call.tensors["out"] = {agenda.add_buffer(Buffer::Kind::inner, elements * bytes_of(out.type))};
    std::int64_t first = 0;
    for (const Job& sibling : siblings) {
      move_output(sibling, *merged, first, agenda, traffic);
      first += columns_of(sibling);
    }
    agenda.jobs[positions.front()] = std::move(*merged);
  }
}

}  // namespace qtune::whole
