// The definitions of f32 products, and of a formula in a product's epilogue.
#include <gmock/gmock.h>

#include <cmath>

#include "tasks/operators/product.h"
#include "tests/tasks/outputs.h"

namespace qtune {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using testing::ThrowsMessage;

const std::string kFloats = ",a=f32,w=f32,out=f32";

/// With scales of 1.
Operands floats(const std::vector<float>& a, const std::vector<float>& w) {
  Operands operands;
  operands.set("a", a);
  operands.set("w", w);
  operands.set_scalar("a_scale", 1.0F);
  operands.set_scalar("w_scale", 1.0F);
  return operands;
}

TEST(FloatProducts, AddInTheOrderOfK) {
  const std::string key = "dense:m=2,n=1,k=3" + kFloats;
  EXPECT_THAT(outputs(key, floats({1e8F, 1, -1e8F, 1e8F, -1e8F, 1}, {1, 1, 1})), ElementsAre(0, 1));
}

// (1 + 2^-12)^2 is 1 + 2^-11 + 2^-24, whose last term a rounded product loses.
TEST(FloatProducts, RoundEachTermOnce) {
  const Operands operands = floats({-1 - 0x1p-11F, 1 + 0x1p-12F}, {1, 1 + 0x1p-12F});
  EXPECT_THAT(outputs("dense:m=1,n=1,k=2" + kFloats, operands), ElementsAre(0x1p-24));
}

// Any small term that comes before -1e8 is lost. Only the last channel of the last tap comes after it.
TEST(FloatProducts, TakeTapsByYThenByXThenByChannel) {
  const std::string key = "conv2d:size=2x2,channels=2,filters=1,kernel=2x2" + kFloats;
  const std::vector ones(8, 1.0F);
  EXPECT_THAT(outputs(key, floats({1e8F, 1, 1, 1, 1, 1, -1e8F, 3}, ones)), ElementsAre(3));
  EXPECT_THAT(outputs(key, floats({1e8F, 0, 2, 0, -1e8F, 0, 1, 0}, ones)), ElementsAre(1));
}

TEST(FloatProducts, MultiplyPaddingButNoInsertedZero) {
  const Operands operands = floats({2, 3}, {HUGE_VALF, 1});
  EXPECT_THAT(outputs("conv2d:size=1x2,channels=1,filters=1,kernel=1x2,pad=0x1x0x0" + kFloats, operands),
              ElementsAre(IsNan(), HUGE_VAL));
  EXPECT_THAT(outputs("conv2d_transpose:size=1x2,channels=1,filters=1,kernel=1x2,stride=1x2" + kFloats, operands),
              ElementsAre(HUGE_VAL, 2, HUGE_VAL, 3));
}

// Small whole numbers round nowhere, so the two references, which share no loop, must agree.
TEST(FloatProducts, OfWholeNumbersEqualThoseOfBytes) {
  const std::array operators{&dense_operator(), &batch_matmul_operator(), &conv2d_operator(),
                             &conv2d_transpose_operator()};
  Random random(3);
  for (int index = 0; index < 60; ++index) {
    const Operator& op = *operators.at(index % 4);
    const Layout layout = index % 4 < 2 ? Layout::rows : random.among(kImageLayouts);
    Product product = product_of(op.resize(random, op.awkward(random, {layout, index, false}), Resizing::small));
    product.a = product.w = Type::s8;
    product.narrow_pairs = false;
    product.a_zero = product.w_zero = ZeroPoint::none;
    product.out = Type::f32;
    product.epilogue = {};
    Operands operands = make_operands(workload_of(product), index, Pattern::ties);
    const std::vector<double> of_bytes = outputs(key_of(workload_of(product)), operands);

    for (const char* name : {"a", "w"}) {
      const auto whole = operands.elements<std::int8_t>(name);
      operands.set(name, std::vector<float>(whole.begin(), whole.end()));
    }
    product.a = product.w = Type::f32;
    const std::string key = key_of(workload_of(product));
    EXPECT_THAT(outputs(key, operands), testing::Pointwise(testing::NanSensitiveDoubleEq(), of_bytes)) << key;
  }
}

TEST(ProductFormulas, ComeAfterTheStepsAndBeforeTheScaleAndTheClamp) {
  Operands operands = floats({1, 2}, {1, 10});
  operands.set("bias_f32", std::vector{1.0F, 0.0F});
  operands.set("residual", std::vector{1.0F, 0.0F, 0.0F, 0.0F});
  operands.set_scalar("residual_scale", 1.0F);
  operands.set("x0", std::vector{2.0F, -1.0F});
  operands.set("x1", Bytes{0, 1, 2, 3});
  operands.set_scalar("out_scale", 0.5F);
  operands.set_scalar("out_zero", 1);
  operands.set_scalar("lo", -30.0F);
  operands.set_scalar("hi", 100.0F);
  // x is 3, 10, 3 and 20, and the formula gives 6, -9, 8 and -17.
  EXPECT_THAT(outputs("dense:m=2,n=2,k=1,a=f32,w=f32,out=s8,epilogue=bias_f32+residual_f32+clamp,"
                      "formula=add(mul(x;x0.f32[channel]);real(x1.u8[element]))",
                      operands),
              ElementsAre(13, -17, 17, -30));
}

// A saturated output would hide a kernel's wrong sum from the checker.
TEST(ProductFormulas, AreCheckedOnValuesThatSpreadOverTheOutput) {
  for (const std::string formula : {"tanh(x)", "div(mul(gelu(x);x0.f32[channel]);c0)", "mul(x;1000.0)"}) {
    const std::string key = "dense:m=32,n=64,k=64,out=s8,formula=" + formula;
    std::vector<double> values = outputs(key, make_operands(parse_key(key), 0));
    EXPECT_LT(std::ranges::count(values, 127) + std::ranges::count(values, -128), std::ssize(values) / 5) << formula;
    std::ranges::sort(values);
    EXPECT_GT(std::ranges::unique(values).begin() - values.begin(), 50) << formula;
  }
}

TEST(FloatProducts, NameWhatIsWrong) {
  for (const auto& [key, cause] : std::vector<std::pair<std::string, std::string>>{
           {"dense:m=1,n=2,k=3,w=f32,out=f32", "or both be f32"},
           {"dense:m=1,n=2,k=3,a=f32,w=f32", "no s32 output"},
           {"dense:m=1,n=2,k=3,a_zero=tensor" + kFloats, "no zero points"},
           {"dense:m=1,n=2,k=3,epilogue=bias_i32" + kFloats, "give bias_f32"},
           {"dense:m=1,n=2,k=3,formula=tanh(x)", "takes no formula"},
           {"batch_matmul:m=1,n=2,k=3,out=f32,formula=add(x;x0.f32[element])", "no tensor by element"},
       }) {
    EXPECT_THAT([&] { parse_key(key); }, ThrowsMessage<std::invalid_argument>(HasSubstr(cause))) << key;
  }
}

}  // namespace
}  // namespace qtune
