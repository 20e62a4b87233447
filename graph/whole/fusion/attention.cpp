// Attention is found among the jobs, where every way of spelling it has become the same three:
//
//   batch_matmul    Q x K
//   map             s = anything of a score and of masks;  e = exp(s - greatest(s));  e / sum(e), perhaps quantized
//   batch_matmul    P x V
#include "tasks/operators/attention.h"

#include <algorithm>

#include "graph/whole/fusion/fusion.h"
#include "graph/whole/fusion/reader.h"

namespace qtune::whole {
namespace {

/// A batch_matmul with nothing in its epilogue, and with one constant for each scale and zero point.
struct PlainMatmul {
  Product product;
  BatchMatmul shape;
  float scale;
  std::int32_t a_zero;
  std::int32_t w_zero;
};

std::optional<PlainMatmul> as_plain_matmul(const Job& job, const Agenda& agenda) {
  if (job.is_map() || job.result || job.call.workload.op != &batch_matmul_operator()) return std::nullopt;
  const Product product = product_of(job.call.workload);
  const auto& shape = std::get<BatchMatmul>(product.shape);
  if (!product.epilogue.steps.empty() || shape.a_transposed || product.out == Type::s32 || product.out == Type::f16) {
    return std::nullopt;
  }
  std::vector<float> numbers;
  for (const char* name : {"a_scale", "w_scale", "a_zero", "w_zero"}) {
    const std::vector<float> values = constant_operand(job, name, agenda, 0);
    if (values.size() != 1) return std::nullopt;
    numbers.push_back(values[0]);
  }
  return PlainMatmul{product, shape, numbers[0] * numbers[1], static_cast<std::int32_t>(numbers[2]),
                     static_cast<std::int32_t>(numbers[3])};
}

/// Gives s, if the value is the softmax of s. PyTorch turns the NaN of a row that is masked throughout into 0, as
/// attention does by itself.
std::optional<ValueId> logit_of(const Draft& draft, ValueId value) {
  const auto is = [&](ValueId id, Op op) { return draft[id].op == op; };
  const auto argument = [&](ValueId id, std::size_t position) { return draft[id].arguments[position]; };
  float number = 1;
  if (is(value, Op::select) && draft.constant(argument(value, 1)) == 0.0F) {
    const auto is_number = draft.with_constant(argument(value, 0), Op::equal, number);
    value = argument(value, 2);
    if (!is_number || number != 0 || !is(*is_number, Op::equal) ||
        draft[*is_number].arguments != std::vector{value, value}) {
      return std::nullopt;
    }
  }
  if (!is(value, Op::mul) && !is(value, Op::div)) return std::nullopt;
  const ValueId weight = argument(value, 0);
  ValueId total = argument(value, 1);
  if (is(value, Op::mul)) {
    if (!is(total, Op::div) || draft.constant(argument(total, 0)) != 1.0F) return std::nullopt;
    total = argument(total, 1);
  }
  if (!is(total, Op::sum) || argument(total, 0) != weight || !is(weight, Op::exp) ||
      !is(argument(weight, 0), Op::sub)) {
    return std::nullopt;
  }
  const ValueId logit = argument(argument(weight, 0), 0);
  const ValueId peak = argument(argument(weight, 0), 1);
  return is(peak, Op::greatest) && argument(peak, 0) == logit ? std::optional(logit) : std::nullopt;
}

class AttentionFuser {
 public:
  explicit AttentionFuser(Agenda& agenda) : agenda_(agenda), traffic_(agenda) {}

  void run() {
    for (const Job& job : agenda_.jobs) {
      const std::optional<Job> fused = fuse(job);
      jobs_.push_back(fused.value_or(job));
    }
    agenda_.jobs = std::move(jobs_);
  }

 private:
  std::optional<Job> fuse(const Job& second) {
    const auto values = as_plain_matmul(second, agenda_);
    const auto source = values ? traffic_.sole_source(second.call.tensors.at("a").buffer) : std::nullopt;
    if (!source || values->product.w_layout != WeightLayout::kn || values->shape.n > kMostHeadSize) return std::nullopt;
    const Job& softmax = agenda_.jobs[*source];
    const formula::Formula& formula = softmax.draft.formula;
    if (softmax.stores.size() != 1 || formula.fault || uses_indices(formula) ||
        std::ranges::count_if(formula.values, is_reduction, &formula::Value::op) != 2) {
      return std::nullopt;
    }
    for (ValueId id = 0; id < std::ssize(formula.values); ++id) {
      if (formula.values[id].op != Op::load) continue;
      const auto first = traffic_.sole_source(softmax.draft.tensors[formula.values[id].position].buffer);
      if (!first) continue;
      if (auto fused = fuse(agenda_.jobs[*first], softmax, id, second, *values)) return fused;
    }
    return std::nullopt;
  }

  /// `load` is the softmax's read of the first product.
  std::optional<Job> fuse(const Job& first, const Job& softmax, ValueId load, const Job& second,
                          const PlainMatmul& values) {
    const auto scores = as_plain_matmul(first, agenda_);
    const auto reader = scores ? OutputReader::of(softmax, load, first) : std::nullopt;
    if (!reader || !reader->ends_with_channels() || !fit_together(*scores, values)) return std::nullopt;
    const formula::Store& store = softmax.draft.formula.stores[0];
    const Binding& read = second.call.tensors.at("a");
    const auto written = reader->binding_at({read.buffer}, store.address);
    if (!written || written->strides != read.strides || read.offset_bytes != 0) return std::nullopt;
    const Quantization p =
        is_8bit(store.type) ? quantization_of(softmax.draft, store.value, store.type) : Quantization{store.value};
    const auto logit = logit_of(softmax.draft, p.real);
    if (!logit || p.zero != values.a_zero) return std::nullopt;

    Attention attention{.batch = scores->shape.batch,
                        .heads = scores->shape.heads,
                        .m = scores->shape.m,
                        .n = scores->shape.n,
                        .depth = scores->shape.k,
                        .qkv = scores->product.a,
                        .has_zeros = scores->a_zero != 0 || scores->w_zero != 0 || values.w_zero != 0,
                        .p = store.type,
                        .out = values.product.out};
    Job fused = first;
    if (!take_scores(softmax, load, *logit, *reader, attention, fused)) return std::nullopt;
    fused.call = {.workload = workload_of(attention),
                  .tensors = {{"q", first.call.tensors.at("a")},
                              {"key", first.call.tensors.at("w")},
                              {"v", second.call.tensors.at("w")},
                              {"out", second.call.tensors.at("out")}},
                  .scalars = second.call.scalars};
    for (const auto& [name, real] :
         {std::pair("scale", scores->scale), {"p_scale", p.scale}, {"pv_scale", values.scale}}) {
      fused.call.scalars.set_scalar(name, real);
    }
    for (const auto& [name, zero] : {std::pair("q_zero", scores->a_zero),
                                     {"key_zero", scores->w_zero},
                                     {"v_zero", values.w_zero},
                                     {"p_zero", p.zero}}) {
      fused.call.scalars.set_scalar(name, zero);
    }
    for (const Job* part : {&softmax, &second}) fused.nodes.insert(part->nodes.begin(), part->nodes.end());
    fused.rounds_midway |= softmax.rounds_midway || is_8bit(store.type);
    return fused;
  }

  static bool fit_together(const PlainMatmul& scores, const PlainMatmul& values) {
    const BatchMatmul& one = scores.shape;
    const BatchMatmul& other = values.shape;
    return scores.product.w_layout == WeightLayout::nk && one.batch == other.batch && one.heads == other.heads &&
           one.m == other.m && one.n == other.k && one.k == other.n && scores.product.a == scores.product.w &&
           scores.product.a == values.product.w && (is_8bit(values.product.a) || values.scale == 1);
  }

  /// Copies what the softmax does to a score into `fused`, which is still the first product.
  bool take_scores(const Job& softmax, ValueId load, ValueId logit, const OutputReader& reader, Attention& attention,
                   Job& fused) {
    const Draft& from = softmax.draft;
    Draft whole;
    const ValueId given = undo_conversion(fused, whole);
    bool fits = true;
    const auto mask = [&](const formula::Value& read) {
      const Binding tensor = as_reals(from.tensors[read.position], from.formula.tensors[read.position]);
      const auto binding = reader.binding_at(tensor, read.address);
      fits &= binding.has_value();
      if (!binding) return given;
      if ((*binding->strides)[row_axis] != 0) attention.masks = std::max(attention.masks, Masks::pairs);
      if ((*binding->strides)[head_axis] != 0) attention.masks = Masks::heads;
      return whole.read(Op::element, *binding, Type::f32);
    };
    const ValueId score = DraftCopier(from, whole, [&](ValueId id, DraftCopier&) -> std::optional<ValueId> {
      const ValueId read = from[id].op == Op::real ? from[id].arguments[0] : id;
      if (from[read].op != Op::load) return std::nullopt;
      const ValueId real = read == load ? given : mask(from[read]);
      return from[id].type == Type::f32 ? real : whole.apply(Op::truncate, {real});
    })(logit);
    if (!fits || std::ssize(whole.tensors) > kMostMasks) return false;
    if (whole[score].op == Op::given) return true;
    fused.result = DraftCopier(whole, fused.draft, [&](ValueId id, DraftCopier& copy) {
      return without_division(whole, id, fused.draft, copy, agenda_, attention.n);
    })(score);
    return true;
  }

  /// Attention reads masks of f32 only. Any other buffer gets one copy in f32, which all layers share.
  Binding as_reals(const Binding& tensor, Type type) {
    if (type == Type::f32) return tensor;
    const auto [entry, is_new] = real_copies_.try_emplace(tensor.buffer);
    const std::int64_t count = agenda_.buffers[tensor.buffer].bytes / bytes_of(type);
    if (is_new && !agenda_.contents(tensor).empty()) {
      entry->second = agenda_.add_reals(agenda_.numbers({tensor.buffer}, type, count));
    } else if (is_new) {
      entry->second = agenda_.add_buffer(Buffer::Kind::inner, count * bytes_of(Type::f32));
      Job copy{.loops = {count}, .stores = {entry->second}};
      const Address each{0, {{copy.draft.add({.op = Op::index, .type = Type::s32}), 1}}};
      const ValueId read = copy.draft.read(Op::load, {tensor.buffer}, type, each);
      copy.draft.formula.stores = {{type == Type::f16 ? read : copy.draft.apply(Op::real, {read}), Type::f32, each}};
      jobs_.push_back(std::move(copy));
    }
    return {entry->second, tensor.offset_bytes / bytes_of(type) * bytes_of(Type::f32)};
  }

  Agenda& agenda_;
  const Traffic traffic_;
  std::vector<Job> jobs_;
  std::map<BufferId, BufferId> real_copies_;
};

}  // namespace

void fuse_attention(Agenda& agenda) { AttentionFuser(agenda).run(); }

}  // namespace qtune::whole
