// The table of the operator pool: its fields, its operands, and the workloads and values that it is checked on.
#include "tasks/operators/pool.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tasks/operators/shapes.h"

namespace qtune {
namespace {

using products::FieldVisitor;
using products::require;
using products::require_size;

constexpr std::array<std::string_view, 3> kKinds{"max", "average", "average_of_padding"};
constexpr std::int64_t kMostTaps = 1 << 23;  // so that a sum of bytes stays within 31 bits
constexpr std::int64_t kMaxStep = 1 << 16;

void visit_fields(Pooling& pool, const FieldVisitor& field) {
  Axis& y = pool.y;
  Axis& x = pool.x;
  field.size("batch", pool.batch, 1);
  field.numbers("size", {&y.size, &x.size});
  field.numbers("channels", {&pool.channels});
  field.numbers("kernel", {&y.taps, &x.taps});
  field.numbers("stride", {&y.stride, &x.stride}, 1);
  field.numbers("dilation", {&y.dilation, &x.dilation}, 1);
  field.numbers("pad", {&y.pad_before, &x.pad_before, &y.pad_after, &x.pad_after}, 0);
  field.numbers("output_pad", {&y.output_pad, &x.output_pad}, 0);
  field.word("kind", Field::Kind::other, pool.kind, kKinds);
  field.word("a", Field::Kind::other, pool.a, kTypeNames);
  field.word("out", Field::Kind::other, pool.out, kTypeNames);
}

std::int64_t padded_size(const Axis& axis) { return axis.pad_before + axis.size + axis.pad_after + axis.output_pad; }

void validate_axis(const Axis& axis) {
  require(std::min({axis.size, axis.taps, axis.stride, axis.dilation}) >= 1,
          "size, kernel, stride and dilation must be 1 or more");
  require(std::min({axis.pad_before, axis.pad_after, axis.output_pad}) >= 0, "padding must be 0 or more");
  require(std::max({axis.stride, axis.dilation, axis.pad_before, axis.pad_after, axis.output_pad}) <= kMaxStep,
          "stride, dilation and padding must be 65536 or less");
  require(axis.taps <= kMostTaps, "the kernel must have 8388608 taps or fewer");
  require_size("the activation", {axis.size});
  require(Pooling::outputs(axis) >= 1, "the kernel is larger than the padded input; give a larger size or pad");
}

void validate(const Pooling& pool) {
  const auto is_pooled = [](Type type) { return is_8bit(type) || type == Type::f32; };
  require(is_pooled(pool.a) && is_pooled(pool.out), "a and out must be s8, u8 or f32");
  require(pool.kind != PoolKind::max || pool.out == pool.a, "a maximum keeps its type; give out the same as a");
  require(pool.batch >= 1 && pool.channels >= 1, "batch and channels must be 1 or more");
  validate_axis(pool.y);
  validate_axis(pool.x);
  require(pool.y.taps * pool.x.taps <= kMostTaps, "the kernel must have 8388608 taps or fewer");
  require_size("the activation", {pool.batch, pool.y.size, pool.x.size, pool.channels});
  require_size("a padded image", {padded_size(pool.y), padded_size(pool.x), pool.channels});
  require_size("the output", {pool.batch, Pooling::outputs(pool.y), Pooling::outputs(pool.x), pool.channels});
}

std::vector<Operand> operands(const Pooling& pool) {
  const Expr batch = Expr::named("batch");
  const bool dequantizes = pool.kind != PoolKind::max && is_8bit(pool.a);
  const bool quantizes = pool.kind != PoolKind::max && is_8bit(pool.out);
  return {{.name = "a",
           .type = pool.a,
           .shape = {.batch = batch, .length = pool.input_image().elements()},
           .title = "the activation",
           .is_strided = true},
          {.name = "out",
           .role = Role::output,
           .type = pool.out,
           .shape = {.batch = batch, .length = pool.output_image().elements()},
           .title = "the output",
           .is_strided = true,
           .image = pool.output_image()},
          {.name = "a_scale_value", .role = Role::scalar, .is_present = dequantizes},
          {.name = "a_zero_value", .role = Role::scalar, .type = Type::s32, .is_present = dequantizes, .range = pool.a},
          {.name = "out_scale", .role = Role::scalar, .is_present = quantizes, .is_divisor = true},
          {.name = "out_zero", .role = Role::scalar, .type = Type::s32, .is_present = quantizes, .range = pool.out}};
}

/// `lowest` has only negative values, which a maximum that starts from 0 gets wrong. `opposite` has zeros of both
/// signs.
std::vector<float> draw_floats(std::int64_t count, std::int64_t taps, Pattern pattern, Random& random) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  constexpr std::array kOdd{HUGE_VALF, -HUGE_VALF, kNan, -kNan, 3e38F, 1e-42F};
  std::vector<float> values = random.reals(count, -8, pattern == Pattern::lowest ? -1 : 8);
  for (float& value : values) {
    if (pattern == Pattern::ties) value = std::round(value);
    if (pattern == Pattern::opposite) value = random.below(2 * taps) == 0 ? 0.0F : -0.0F;
    if (pattern == Pattern::nonfinite && random.below(taps + 1) == 0) value = random.among(kOdd);
  }
  return values;
}

/// An average scatters less than its taps do, so the output's scale is finer than the input's.
Operands draw(const Pooling& pool, Random& random, Pattern pattern) {
  const std::int64_t count = pool.batch * pool.input_image().elements();
  const std::int64_t taps = pool.y.taps * pool.x.taps;
  const int lowest = lowest_of(pool.a);
  const int highest = highest_of(pool.a);
  Operands values;
  if (pool.a == Type::f32) {
    values.set("a", draw_floats(count, taps, pattern, random));
  } else {
    values.set("a", random.integers(count, pattern == Pattern::highest ? highest : lowest,
                                    pattern == Pattern::lowest ? lowest : highest));
  }
  const float finer = 2 / std::sqrt(static_cast<float>(std::min<std::int64_t>(taps, 256)));
  values.set_scalar("a_scale_value", pattern == Pattern::ties ? 1 : random.real(0.04F, 0.08F));
  values.set_scalar("a_zero_value", lowest + random.integer(124, 132));
  values.set_scalar("out_scale", pattern == Pattern::ties ? 1 : finer * random.real(0.04F, 0.08F));
  values.set_scalar("out_zero", lowest_of(pool.out) + random.integer(108, 148));
  return values;
}

/// The padding may be as wide as the window, so that some windows meet no input at all.
Axis awkward_axis(Random& random) {
  for (;;) {
    Axis axis{.size = 1 + random.below(14),
              .taps = random.among(std::array{1, 2, 2, 3, 3, 3, 5, 7}),
              .stride = random.among(std::array{1, 1, 2, 2, 3}),
              .dilation = random.among(std::array{1, 1, 1, 2, 3})};
    axis.pad_before = random.below(axis.taps + 1);
    axis.pad_after = random.below(axis.taps + 1);
    axis.output_pad = random.below(axis.stride);
    if (Pooling::outputs(axis) >= 1) return axis;
  }
}

Pooling awkward(Random& random, const Awkwardness& wanted) {
  constexpr std::array kTypes{Type::f32, Type::s8, Type::u8};
  Pooling pool{.kind = static_cast<PoolKind>(random.below(kKinds.size())),
               .batch = 1 + random.below(2),
               .channels = random.among(std::array{1, 3, 4, 8, 16, 20, 24, 33, 48, 64, 72, 144}),
               .y = awkward_axis(random),
               .x = awkward_axis(random),
               .a = kTypes.at(wanted.index % kTypes.size())};
  pool.out = pool.kind == PoolKind::max ? pool.a : random.among(kTypes);
  if (!wanted.hardest && random.one_in(3)) {  // global, and perhaps with rows of several runs
    pool.y = {.size = random.among(std::array{1, 7, 35})};
    pool.x = {.size = random.among(std::array{7, 19, pool.y.size < 8 ? 261 : 16})};
    pool.y.taps = pool.y.size;
    pool.x.taps = pool.x.size;
  }
  return pool;
}

Operator make_operator() {
  Operator op{.name = "pool"};
  Pooling usual;
  visit_fields(usual, products::field_declarer(op.fields));
  op.validate = [](const Workload& workload) { validate(pooling_of(workload)); };
  op.operands = [](const Workload& workload) { return operands(pooling_of(workload)); };
  op.loops = [](const Workload& workload) {
    const Pooling pool = pooling_of(workload);
    return std::vector{pool.batch * pool.output_image().pixels(), pool.channels, pool.y.taps * pool.x.taps};
  };
  op.draw = [](const Workload& workload, Random& random, Pattern pattern) {
    return draw(pooling_of(workload), random, pattern);
  };
  op.reference = [](const Workload& workload, const Operands& values) {
    return pool_reference(pooling_of(workload), values);
  };
  op.awkward = [](Random& random, const Awkwardness& wanted) { return workload_of(awkward(random, wanted)); };
  op.resize = [](Random& random, const Workload& workload, Resizing resizing) {
    if (resizing == Resizing::affordable) return workload;
    return resized(workload, {{"batch", resizing == Resizing::small ? 1 : 1 + random.below(3)}});
  };
  return op;
}

}  // namespace

std::int64_t Pooling::outputs(const Axis& axis) {
  const std::int64_t window = (axis.taps - 1) * axis.dilation + 1;
  return (padded_size(axis) - window + axis.stride) / axis.stride;
}

const Operator& pool_operator() {
  static const Operator kPool = make_operator();
  return kPool;
}

Workload workload_of(const Pooling& pool) {
  Workload workload{.op = &pool_operator()};
  Pooling visited = pool;
  visit_fields(visited, products::field_writer(workload.values));
  return workload;
}

Pooling pooling_of(const Workload& workload) {
  Pooling pool;
  visit_fields(pool, products::field_reader(workload.values));
  return pool;
}

}  // namespace qtune
