// What the four products share: their types, zero points and scales, and the making of an Operator.
#include <algorithm>
#include <iterator>
#include <stdexcept>

#include "base/format.h"
#include "tasks/formula/elements.h"
#include "tasks/operators/shapes.h"
#include "tasks/operators/weight_pairs.h"

namespace qtune::products {
namespace {

constexpr std::array<std::string_view, 3> kZeroPoints{"none", "tensor", "channel"};
constexpr std::array<std::string_view, 2> kWeightLayouts{"kn", "nk"};
constexpr std::array<std::string_view, 2> kConstness{"variable", "constant"};
constexpr std::array<std::string_view, 2> kPairs{"any", "narrow"};

void visit_fields(Product& product, const FieldVisitor& field) {
  constexpr Field::Kind kOther = Field::Kind::other;
  with_definition(product, [&](const auto& definition, auto& shape) { definition.visit_fields(shape, field); });
  field.word("layout", Field::Kind::layout, product.layout, kLayoutNames);
  field.word("a", kOther, product.a, kTypeNames);
  field.word("a_zero", kOther, product.a_zero, kZeroPoints);
  field.word("w", kOther, product.w, kTypeNames);
  field.word("w_zero", kOther, product.w_zero, kZeroPoints);
  field.word("w_layout", kOther, product.w_layout, kWeightLayouts);
  field.word("weights", kOther, product.constant_weights, kConstness);
  field.word("w_pairs", kOther, product.narrow_pairs, kPairs);
  field.word("out", kOther, product.out, kTypeNames);
}

void validate_floats(const Product& product) {
  require(product.a_zero == ZeroPoint::none && product.w_zero == ZeroPoint::none,
          "f32 operands have no zero points; leave out a_zero and w_zero");
  require(product.out != Type::s32, "f32 operands give no s32 output; set out to f32, f16, s8 or u8");
  require(!product.epilogue.has(steps::kBiasI32), "f32 operands take no bias_i32; give bias_f32");
}

void validate_formula(const Product& product) {
  require(product.out != Type::s32, "an s32 output takes no formula; set out to f32, f16, s8 or u8");
  const formula::Formula parsed = formula::parse_of_elements(product.formula);
  require(
      !product.is<BatchMatmul>() || std::ranges::count(parsed.values, formula::Op::element, &formula::Value::op) == 0,
      "batch_matmul's formula reads no tensor by element; give it only scalars and vectors of channels");
}

void validate(const Product& product) {
  with_definition(product, [&](const auto& definition, const auto& shape) { definition.validate(shape, product); });
  const bool has_floats = product.a == Type::f32 && product.w == Type::f32;
  require(has_floats || (is_8bit(product.a) && is_8bit(product.w)), "a and w must each be s8 or u8, or both be f32");
  if (has_floats) validate_floats(product);
  require(product.out != Type::s64, "out must be s32, f32, f16, s8 or u8");
  require(product.a_zero != ZeroPoint::channel, "a_zero must be none or tensor");
  require(!product.narrow_pairs || has_weight_pairs(product),
          "w_pairs is for constant s8 weights without zero points, of a dense with an even k or of a conv2d with an "
          "even number of channels in a group; leave it out");
  const auto is_on_sum = [](const Step* step) { return step->stage == Stage::sum; };
  require(product.out != Type::s32 || std::ranges::all_of(product.epilogue.steps, is_on_sum),
          "an s32 output takes no step but bias_i32; set out to f32, f16, s8 or u8");
  if (!product.formula.empty()) validate_formula(product);
}

Gemms gemms_of(const Product& product) {
  return with_definition(product, [](const auto& definition, const auto& shape) { return definition.gemms(shape); });
}

DimensionsOf<Expr> formulas_of(const Product& product, SizeOf size) {
  return with_definition(
      product, [&](const auto& definition, const auto& shape) { return definition.dimensions(shape, product, size); });
}

/// Scales and zero points are in memory, so that an earlier kernel can compute them.
std::vector<Operand> operands(const Product& product) {
  const auto [a, w, out, channels] =
      formulas_of(product, [](std::string_view name, std::int64_t /*number*/) { return Expr::named(name); });
  const bool is_scaled = product.out != Type::s32;
  const Operand output{.name = "out",
                       .role = Role::output,
                       .type = product.out,
                       .shape = out,
                       .title = "the output",
                       .is_strided = true,
                       .image = product.is<Convolution>() ? std::optional(output_image(product)) : std::nullopt};
  std::vector<Operand> all{
      {.name = "a", .type = product.a, .shape = a, .title = "the activation", .is_strided = true},
      {.name = "w",
       .role = product.constant_weights ? Role::weights : Role::input,
       .type = product.w,
       .shape = w,
       .title = "the weight",
       .is_strided = product.is<BatchMatmul>(),
       .is_cold = true},
      output,
      {.name = "a_zero", .type = product.a, .is_present = product.a_zero != ZeroPoint::none},
      {.name = "w_zero",
       .role = Role::constant,
       .type = product.w,
       .shape = {.length = product.w_zero == ZeroPoint::channel ? channels : 1},
       .is_present = product.w_zero != ZeroPoint::none},
      {.name = "a_scale", .is_present = is_scaled},
      {.name = "w_scale", .shape = {.length = channels}, .is_present = is_scaled},
      // If it is 0, w_scale has one value for all channels.
      {.name = "w_scale_per_channel", .role = Role::scalar, .type = Type::s32, .is_present = is_scaled},
      {.name = "out_scale", .role = Role::scalar, .is_present = is_8bit(product.out), .is_divisor = true},
      {.name = "out_zero",
       .role = Role::scalar,
       .type = Type::s32,
       .is_present = is_8bit(product.out),
       .range = product.out}};

  for (const Step* step : steps::kAll) {
    const bool is_present = product.epilogue.has(*step);
    const bool is_named_by_kernels = step->kernel_class.empty();
    if (step->operands == nullptr || (!is_present && !is_named_by_kernels)) continue;
    for (Operand& operand : step->operands(output, channels)) {
      operand.is_present = operand.is_present && is_present;
      all.push_back(std::move(operand));
    }
  }
  if (!product.formula.empty()) {
    std::ranges::move(formula::element_operands(formula::parse(product.formula), out, channels),
                      std::back_inserter(all));
  }
  return all;
}

bool is_valid(const Product& product) try {
  qtune::validate(workload_of(product));
  return true;
} catch (const std::invalid_argument&) {
  return false;
}

/// Each step is tried with a chance of one in two, or less where it has rivals, and is kept if the operator takes it.
/// So is a formula.
void add_awkward_steps(Product& product, Random& random) {
  for (const Step* step : steps::kAll) {
    if (!random.one_in(step->kernel_class.empty() ? 2 : 6)) continue;
    Product longer = product;
    longer.epilogue.add(*step);
    if (is_valid(longer)) product = longer;
  }
  if (!random.one_in(3)) return;
  Product with_formula = product;
  with_formula.formula = formula::random_formula_of_elements(random);
  if (is_valid(with_formula)) product = with_formula;
}

Product awkward(Product product, Random& random, const Awkwardness& wanted) {
  constexpr std::array kOutputs{Type::s8, Type::f32, Type::u8, Type::s32, Type::f16};
  with_definition(product,
                  [&](const auto& definition, auto& shape) { definition.make_awkward(shape, random, wanted.hardest); });
  product.layout = wanted.layout;
  product.a = wanted.index % 2 == 0 ? Type::s8 : Type::u8;
  product.w = wanted.index % 4 < 2 ? Type::s8 : Type::u8;
  product.out = kOutputs.at(wanted.index % kOutputs.size());
  product.a_zero = wanted.index % 3 == 2 && !wanted.hardest ? ZeroPoint::none : ZeroPoint::tensor;
  product.w_zero = random.among(std::array{ZeroPoint::none, ZeroPoint::tensor, ZeroPoint::channel});
  if (wanted.layout == Layout::rows && random.one_in(2)) product.w_layout = WeightLayout::nk;
  if (random.one_in(5)) product.constant_weights = false;
  if ((wanted.layout == Layout::rows || wanted.layout == Layout::nhwc) && random.one_in(4)) {
    product.a = product.w = Type::f32;
    product.a_zero = product.w_zero = ZeroPoint::none;
    if (product.out == Type::s32) product.out = Type::f32;
  }
  Product narrow = product;
  narrow.w = product.a == Type::f32 ? Type::f32 : Type::s8;
  narrow.w_zero = ZeroPoint::none;
  narrow.narrow_pairs = true;
  if (random.one_in(4) && has_weight_pairs(narrow)) product = narrow;
  add_awkward_steps(product, random);
  return product;
}

Product read_fields(Product product, const Workload& workload) {
  visit_fields(product, field_reader(workload.values));
  product.epilogue = workload.epilogue;
  product.formula = workload.formula;
  return product;
}

Operator make_operator(std::string_view name, const ProductShape& shape) {
  Product usual = usual_product(shape);
  Operator op{.name = name, .steps = {steps::kAll.begin(), steps::kAll.end()}, .takes_formula = true};
  visit_fields(usual, field_declarer(op.fields));
  op.validate = [](const Workload& workload) { validate(product_of(workload)); };
  op.operands = [](const Workload& workload) { return operands(product_of(workload)); };
  op.loops = [](const Workload& workload) {
    const auto [count, gemm] = gemms_of(product_of(workload));
    return std::vector{gemm.m, gemm.n, gemm.k, count};
  };
  op.draw = [](const Workload& workload, Random& random, Pattern pattern) {
    return draw(product_of(workload), random, pattern);
  };
  op.reference = [](const Workload& workload, const Operands& values) {
    return reference(product_of(workload), values);
  };
  op.awkward = [usual](Random& random, const Awkwardness& wanted) {
    return workload_of(awkward(usual, random, wanted));
  };
  op.resize = [](Random& random, const Workload& workload, Resizing resizing) {
    Product product = product_of(workload);
    with_definition(product, [&](const auto& definition, auto& own) { definition.resize(own, random, resizing); });
    return workload_of(product);
  };
  return op;
}

struct ShapedOperator {
  ShapedOperator(std::string_view name, const ProductShape& usual) : shape(usual), op(make_operator(name, usual)) {}

  ProductShape shape;
  Operator op;
};

/// In the order of ProductShape's alternatives, and then the transposed convolution.
const std::array<ShapedOperator, 4>& all() {
  static const std::array<ShapedOperator, 4> kAll{{{"dense", Dense{}},
                                                   {"batch_matmul", BatchMatmul{}},
                                                   {"conv2d", Convolution{}},
                                                   {"conv2d_transpose", Convolution{.transposed = true}}}};
  return kAll;
}

const ShapedOperator* find(const Workload& workload) {
  return std::ranges::find(all(), workload.op, [](const ShapedOperator& each) { return &each.op; });
}

}  // namespace

void require(bool condition, const char* complaint) {
  if (!condition) throw std::invalid_argument(complaint);
}

void require_size(std::string_view tensor, std::initializer_list<std::int64_t> extents) {
  double elements = 1;
  std::string shape;
  for (const std::int64_t extent : extents) {
    elements *= static_cast<double>(extent);
    if (extent > 1) shape += text::format("{}{}", shape.empty() ? "" : " x ", extent);
  }
  if (elements <= kMaxTensorElements) return;
  throw std::invalid_argument(
      text::format("{} has {} elements, past the limit of {}; use a smaller shape", tensor, shape, kMaxTensorElements));
}

}  // namespace qtune::products

namespace qtune {

using namespace products;

const Operator& dense_operator() { return all()[0].op; }
const Operator& batch_matmul_operator() { return all()[1].op; }
const Operator& conv2d_operator() { return all()[2].op; }
const Operator& conv2d_transpose_operator() { return all()[3].op; }

Product usual_product(const ProductShape& shape) {
  return {.shape = shape,
          .layout = std::holds_alternative<Convolution>(shape) ? Layout::nhwc : Layout::rows,
          .constant_weights = !std::holds_alternative<BatchMatmul>(shape)};
}

Workload workload_of(const Product& product) {
  const auto* const conv = std::get_if<Convolution>(&product.shape);
  const Operator& op =
      conv != nullptr && conv->transposed ? conv2d_transpose_operator() : all()[product.shape.index()].op;
  Workload workload{.op = &op, .epilogue = product.epilogue, .formula = product.formula};
  workload.values.reserve(2 * op.fields.size());
  Product visited = product;
  visit_fields(visited, field_writer(workload.values));
  return workload;
}

bool is_product(const Workload& workload) { return find(workload) != all().end(); }

Product product_of(const Workload& workload) {
  if (!is_product(workload)) throw std::logic_error(text::format("{} is no product", workload.op->name));
  return read_fields({find(workload)->shape}, workload);
}

Dense gemm_of(const Product& product) { return gemms_of(product).shape; }

Dimensions dimensions_of(const Product& product) {
  const auto [a, w, out, channels] =
      formulas_of(product, [](std::string_view /*name*/, std::int64_t number) { return Expr(number); });
  return {runs_at(a, {}), runs_at(w, {}), runs_at(out, {}), channels.at({})};
}

}  // namespace qtune
