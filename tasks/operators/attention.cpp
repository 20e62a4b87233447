// attention's key, its limits, its operands, and the workloads that a selftest tries.
#include "tasks/operators/attention.h"

#include <algorithm>
#include <stdexcept>

#include "base/format.h"
#include "tasks/formula/elements.h"
#include "tasks/operators/shapes.h"

namespace qtune {
namespace {

using products::FieldVisitor;
using products::require;
using products::require_size;

constexpr std::array<std::string_view, 2> kZeroPoints{"none", "tensor"};
constexpr std::array<std::string_view, 3> kMaskNames{"keys", "pairs", "heads"};
constexpr std::array<std::string_view, 2> kFactors{"none", "channel"};

void visit_fields(Attention& attention, const FieldVisitor& field) {
  constexpr Field::Kind kOther = Field::Kind::other;
  field.size("batch", attention.batch, 1);
  field.size("heads", attention.heads, 1);
  field.size("m", attention.m);
  field.size("n", attention.n, std::nullopt, kMostKeys);
  field.numbers("depth", {&attention.depth});
  field.word("qkv", kOther, attention.qkv, kTypeNames);
  field.word("zeros", kOther, attention.has_zeros, kZeroPoints);
  field.word("p", kOther, attention.p, kTypeNames);
  field.word("out", kOther, attention.out, kTypeNames);
  field.word("masks", kOther, attention.masks, kMaskNames);
  field.word("out_factors", kOther, attention.has_factors, kFactors);
}

/// A formula's tensors do not vary along the axes that `masks` leaves out.
template <class Count>
RunsOf<Count> mask_shape_of(Masks masks, RunsOf<Count> scores) {
  if (masks != Masks::heads) scores.heads = 1;
  if (masks == Masks::keys) scores.rows = 1;
  return scores;
}

void validate_formula(const Attention& attention) {
  const formula::Formula parsed = formula::parse_of_elements(attention.formula);
  if (parsed.tensors.empty()) return;
  if (std::ssize(parsed.tensors) > kMostMasks) {
    throw std::invalid_argument(
        text::format("the formula reads {} tensors; attention takes up to {}", parsed.tensors.size(), kMostMasks));
  }
  for (int position = 0; position < std::ssize(parsed.tensors); ++position) {
    if (parsed.tensors[position] == Type::f32 && !formula::is_channel_vector(parsed, position)) continue;
    throw std::invalid_argument(
        text::format("a mask is f32 and has no channels; write {}.f32[element]", formula::tensor_name(position)));
  }
  const Runs mask = mask_shape(attention);
  require_size("a mask", {mask.batch, mask.heads, mask.rows, mask.length});
}

void validate(const Attention& attention) {
  const auto [batch, heads, m, n] = std::tuple(attention.batch, attention.heads, attention.m, attention.n);
  require(std::min({batch, heads, m, n, attention.depth}) >= 1, "batch, heads, m, n and depth must be 1 or more");
  if (attention.depth > kMostHeadSize || n > kMostKeys) {
    throw std::invalid_argument(
        text::format("depth must be {} or less, and n {} or less; use a smaller shape", kMostHeadSize, kMostKeys));
  }
  require_size("q", {batch, heads, m, attention.depth});
  require_size("key", {batch, heads, n, attention.depth});
  require(is_8bit(attention.qkv) || attention.qkv == Type::f32, "qkv must be s8, u8 or f32");
  require(is_8bit(attention.out) || attention.out == Type::f32, "out must be s8, u8 or f32");
  if (is_8bit(attention.qkv)) {
    require(is_8bit(attention.p), "8-bit operands need 8-bit probabilities; set p to s8 or u8");
  } else {
    require(attention.p == Type::f32, "f32 operands have f32 probabilities; add p=f32");
    require(!attention.has_zeros, "f32 operands have no zero points; set zeros to none");
  }
  validate_formula(attention);
}

std::vector<Operand> operands(const Attention& attention) {
  const Expr batch = Expr::named("batch");
  const Expr heads = Expr::named("heads");
  const Expr m = Expr::named("m");
  const Expr n = Expr::named("n");
  const auto tensor = [&](std::string_view name, std::string_view title, const Expr& rows) {
    return Operand{name, Role::input, attention.qkv, {batch, heads, rows, attention.depth}, title, /*is_strided=*/true};
  };
  const auto zero = [](std::string_view name, Type range, bool is_present) {
    return Operand{.name = name, .role = Role::scalar, .type = Type::s32, .is_present = is_present, .range = range};
  };
  Operand out = tensor("out", "the output", m);
  out.role = Role::output;
  out.type = attention.out;
  const bool is_quantized = is_8bit(attention.qkv);
  std::vector<Operand> all{
      tensor("q", "the queries", m),
      tensor("key", "the keys", n),
      tensor("v", "the values", n),
      out,
      {.name = "scale", .role = Role::scalar},
      zero("q_zero", attention.qkv, attention.has_zeros),
      zero("key_zero", attention.qkv, attention.has_zeros),
      zero("v_zero", attention.qkv, attention.has_zeros),
      {.name = "p_scale", .role = Role::scalar, .is_present = is_quantized, .is_divisor = true},
      zero("p_zero", attention.p, is_quantized),
      {.name = "pv_scale", .role = Role::scalar, .is_present = is_quantized},
      {.name = "out_scale", .role = Role::scalar, .is_present = is_8bit(attention.out), .is_divisor = true},
      zero("out_zero", attention.out, is_8bit(attention.out))};
  if (attention.has_factors) all.push_back({.name = "out_factors", .shape = {.length = heads * attention.depth}});
  const RunsOf<Expr> masks = mask_shape_of<Expr>(attention.masks, {batch, heads, m, n});
  std::ranges::copy(formula::element_operands(formula::parse_of_elements(attention.formula), masks, n),
                    std::back_inserter(all));
  return all;
}

/// A kernel keeps the scores of about as many keys as it was tuned for, so other sizes also make it stream.
void draw_sizes(Attention& attention, Random& random, Resizing resizing) {
  const bool is_small = resizing == Resizing::small;
  attention.batch = is_small ? 1 : 1 + random.below(2);
  attention.heads = 1 + random.below(is_small ? 2 : 3);
  attention.m = random.among(std::array{1, 3, 8, 17, 32, 33, 50, 67});
  attention.n = random.among(std::array{1, 2, 7, 16, 31, 48, 65, 128, 197});
  if (resizing == Resizing::any && random.one_in(2)) {
    attention.m = std::min<std::int64_t>(attention.m, 17);
    attention.n = random.among(std::array{257, 530, 1100});
  }
}

/// Mostly those of real models, since a random formula may hide the score.
std::string awkward_formula(Random& random, bool needs_mask) {
  constexpr std::array kMasking{
      "add(x;x0.f32[element])",
      "select(equal(x0.f32[element];0.0);-3.4028235e38;x)",
      "add(select(less(x0.f32[element];0.0);-inf;mul(round(mul(x;8.0));0.125));x1.f32[element])",
  };
  if (needs_mask || random.one_in(2)) return formula::text_of(formula::parse(random.among(kMasking)));
  if (random.one_in(2)) return "";
  return formula::random_formula_of_elements(random, {kMostMasks, /*channels=*/false, /*bytes=*/false});
}

Attention awkward(Random& random, const Awkwardness& wanted) {
  constexpr std::array kOperands{Type::s8, Type::u8, Type::f32};
  constexpr std::array kOutputs{Type::s8, Type::f32, Type::u8, Type::f32};
  Attention attention;
  draw_sizes(attention, random, Resizing::affordable);
  attention.depth = random.among(std::array{1, 3, 16, 26, 32, 40, 48, 64, 64, 80, 96, 127, 128});
  attention.qkv = random.among(kOperands);
  attention.has_zeros = is_8bit(attention.qkv) && (wanted.hardest || random.one_in(2));
  attention.p = is_8bit(attention.qkv) ? random.among(std::array{Type::s8, Type::u8}) : Type::f32;
  attention.out = kOutputs.at(wanted.index % kOutputs.size());
  attention.masks = random.among(std::array{Masks::keys, Masks::pairs, Masks::heads});
  attention.has_factors = wanted.hardest || random.one_in(3);
  attention.formula = awkward_formula(random, wanted.hardest);
  return attention;
}

Operator make_operator() {
  Operator op{.name = "attention", .takes_formula = true};
  Attention usual;
  visit_fields(usual, products::field_declarer(op.fields));
  op.validate = [](const Workload& workload) { validate(attention_of(workload)); };
  op.operands = [](const Workload& workload) { return operands(attention_of(workload)); };
  op.loops = [](const Workload& workload) {
    const Attention attention = attention_of(workload);
    // Each of the two products runs over the depth.
    return std::vector{attention.m, attention.n, 2 * attention.depth, attention.batch * attention.heads};
  };
  op.draw = [](const Workload& workload, Random& random, Pattern pattern) {
    return draw_attention(attention_of(workload), random, pattern);
  };
  op.reference = [](const Workload& workload, const Operands& values) {
    return attention_reference(attention_of(workload), values);
  };
  op.awkward = [](Random& random, const Awkwardness& wanted) { return workload_of(awkward(random, wanted)); };
  op.resize = [](Random& random, const Workload& workload, Resizing resizing) {
    Attention attention = attention_of(workload);
    if (resizing != Resizing::affordable) draw_sizes(attention, random, resizing);
    return workload_of(attention);
  };
  return op;
}

}  // namespace

const Operator& attention_operator() {
  static const Operator kOperator = make_operator();
  return kOperator;
}

Workload workload_of(const Attention& attention) {
  Workload workload{.op = &attention_operator(), .formula = attention.formula};
  Attention visited = attention;
  visit_fields(visited, products::field_writer(workload.values));
  return workload;
}

Attention attention_of(const Workload& workload) {
  if (workload.op != &attention_operator())
    throw std::logic_error(text::format("{} is no attention", workload.op->name));
  Attention attention{.formula = workload.formula};
  visit_fields(attention, products::field_reader(workload.values));
  return attention;
}

Runs mask_shape(const Attention& attention) {
  return mask_shape_of(attention.masks, Runs{attention.batch, attention.heads, attention.m, attention.n});
}

}  // namespace qtune
