#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "tasks/formula/elements.h"

namespace qtune::formula {
namespace {

std::string rewritten(const std::string& text) { return text_of(parse(text)); }

std::string repeated(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

TEST(FormulaText, ReadsBackWhatItWrites) {
  for (const char* text : {
           "x",
           "mul(mul(x;sigmoid(x));x0.f32[channel])",
           "v0<-real(x0.u8[element])|select(less(v0;-0.0);max(v0;-inf);1e-05)",
           "v0<-x0.f32[768*i0+i1]|y0.s8[768*i0+i1]<-div(sub(v0;mul(sum(v0);c0));c1)",
           "v0<-x0.s64[i0]|y0.f16[4*i0-i1+3]<-x1.f16[4*min(max(v0;0);9)+i1]|y1.s32[i0]<-v0|fault<-less(9;v0)",
           "y0.f32[0]<-x0.f32[-2*i0+14]",
       }) {
    EXPECT_EQ(rewritten(text), text);
  }
}

TEST(FormulaText, DependsOnlyOnWhatIsComputed) {
  EXPECT_EQ(rewritten("v7<-cos(x)|v2<-neg(x)|v3<-exp(x)|add(v3;add(v2;exp(x)))"), "v0<-exp(x)|add(v0;add(neg(x);v0))");
  EXPECT_EQ(rewritten("v0<-exp(x)|v1<-neg(x)|v0"), "exp(x)");
  EXPECT_EQ(rewritten("y0.s32[1+i1+0*i2+8*i0+2*3]<-7"), "y0.s32[8*i0+i1+7]<-7");
}

TEST(FormulaText, KeepsEachLiteralsBitsAndType) {
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const auto bits = static_cast<std::uint32_t>(random.seed());
    const float number = i % 2 == 0 ? std::bit_cast<float>(bits) : static_cast<float>(bits >> i % 32);
    if (std::isnan(number)) continue;
    const Formula formula{.values = {{.number = number}}};
    EXPECT_EQ(parse(text_of(formula)), formula) << text_of(formula);
  }
  EXPECT_EQ(rewritten("add(add(0.0;-0.0);nan)"), "add(add(0.0;-0.0);nan)");
  EXPECT_EQ(rewritten("real(-2147483648)"), "real(-2147483648)");
}

TEST(FormulaText, NamesTheLinksOfALongChain) {
  Formula chain{.values = {{Op::given}}};
  for (int i = 1; i < kMostValues; ++i) chain.values.push_back({.op = Op::tanh, .arguments = {i - 1}});
  EXPECT_EQ(parse(text_of(chain)), chain);
  chain.values.push_back({.op = Op::tanh, .arguments = {kMostValues - 1}});
  EXPECT_THROW(text_of(chain), std::invalid_argument);
}

TEST(FormulaText, SaysWhatIsWrong) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"", "needs a value"},
      {"system(x)", "'system(x)' at character 1"},
      {"exp(x) ", "needs the end"},
      {"add(x;1)", "argument 1 of add in the formula is f32, and must be s32"},
      {"add(x)", "gives add 1 arguments"},
      {"less(x;x)", "result is s32"},
      {"mul(x;c1)", "needs c0"},
      {"mul(x;c64)", "use c0 to c63"},
      {"mul(x;1e39)", "range of f32"},
      {"real(2147483648)", "an s32"},
      {"v1", "given before"},
      {"v0<-x", "a result"},
      {"sum(x)", "only a formula with stores"},
      {"add(x0.f32[element];x0.f32[channel])", "use two"},
      {"add(x0.f32[element];x0.f16[element])", "two types"},
      {"y0.f32[i0]<-x", "has no x"},
      {"y1.f32[i0]<-1.0", "needs y0"},
      {"y0.f32[i0]<-i0", "y0 is f32 and is given an s32"},
      {"y0.s32[neg(i0)]<-i0", "only loop indices"},
      {"y0.f32[i0]<-x0.f32[real(i0)]", "address of x0 has an f32"},
      {"y0.f32[i0]<-1.0|fault<-1.0", "fault is f32"},
      {repeated("neg(", 10000) + "x" + repeated(")", 10000), "deeply nested"},
      {repeated("v", 100000), "characters"},
  };
  for (const auto& [text, complaint] : cases) {
    const std::string& given = text;
    EXPECT_THAT([&] { parse(given); }, testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(complaint)));
  }
}

TEST(FormulaText, IsRefusedOrCanonicalAfterAnyEdit) {
  const std::string whole = "v0<-x0.s64[i0]|y0.f32[4*i0-i1+3]<-add(sum(x1.f32[4*min(v0;9)+i1]);-1.5)|fault<-less(9;v0)";
  Random random(2);
  int accepted = 0;
  for (int i = 0; i < 3000; ++i) {
    const auto place = [&] { return random.below(std::ssize(whole)); };
    std::string text = whole;
    text.replace(place(), random.below(4), whole.substr(place(), random.below(4)));
    Formula formula;
    try {
      formula = parse(text);
    } catch (const std::invalid_argument&) {
      continue;
    }
    EXPECT_EQ(parse(text_of(formula)), formula) << text;
    ++accepted;
  }
  EXPECT_GT(accepted, 100);
}

TEST(FormulaOfElements, ReadsElementsChannelsAndScalars) {
  Operands operands;
  operands.set("x0", std::vector<std::int8_t>{1, -3});
  operands.set("x1", std::vector<float>{10, 20, 30});
  operands.set_scalar("c0", 0.5F);
  const ElementFunction function(parse_of_elements("fma(real(x0.s8[element]);x1.f32[channel];mul(x;c0))"), operands);
  EXPECT_EQ(function(8, 1, 2), -86);
  EXPECT_EQ(ElementFunction(parse_of_elements(""), operands)(8, 0, 0), 8);
  EXPECT_THROW(parse_of_elements("y0.f32[i0]<-1.0"), std::invalid_argument);
}

TEST(FormulaOfElements, IsDrawnScalarsThatKeepItsResultsApart) {
  const Formula clip = parse_of_elements("min(max(x;c0);c1)");
  for (int seed = 0; seed < 10; ++seed) {
    Random random(seed);
    Operands operands;
    draw_element_operands(clip, {.typical = 4}, random, Pattern::random, operands);
    EXPECT_LT(operands.scalar<float>("c0") + 1, operands.scalar<float>("c1"));
  }
}

}  // namespace
}  // namespace qtune::formula
