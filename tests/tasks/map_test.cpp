// The reference of map, against results that are worked out here by other means.
#include "tasks/operators/map.h"

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <set>

#include "tasks/key.h"

namespace qtune {
namespace {

using testing::ElementsAre;

Workload map_with(const std::string& shape, const std::string& formula) {
  return parse_key("map:shape=" + shape + ",formula=" + formula, {&map_operator()});
}

template <class Element>
std::vector<Element> results(const Workload& workload, const Operands& operands = {}) {
  const Bytes bytes = reference(workload, operands);
  std::vector<Element> elements(bytes.size() / sizeof(Element));
  std::memcpy(elements.data(), bytes.data(), bytes.size());
  return elements;
}

template <class Element>
Operands with_x0(const std::vector<Element>& elements) {
  Operands operands;
  operands.set("x0", elements);
  return operands;
}

TEST(Map, HasACanonicalKey) {
  const Workload workload = map_with("1x2x3", "v9<-x0.f32[i0+2*i1]|y0.s8[i1+3*i0]<-v9");
  EXPECT_EQ(key_of(workload), "map:shape=2x3,formula=y0.s8[3*i0+i1]<-x0.f32[2*i1+i0]");
  EXPECT_EQ(workload_of(map_of(workload)), workload);
  EXPECT_THAT(map_of(map_with("1", "y0.s32[0]<-i0")).shape, ElementsAre(1));
}

TEST(Map, HasTensorsAsLongAsItsAddressesReach) {
  const Workload workload = map_with("5x8",
                                     "v0<-x0.s64[i0]|y0.f32[8*i0+i1]<-add(x1.f32[8*min(max(v0;0);99)+i1];x2.f32[x3.u8["
                                     "div(i1;3)+rem(i0;2)]])|y1.f16[i1]<-c0|fault<-less(v0;0)");
  std::vector<std::string> described;
  for (const Operand& operand : operands_of(workload)) {
    described.push_back(std::string(operand.name) + " " + operand.shape.elements().text());
  }
  EXPECT_THAT(described, ElementsAre("x0 5", "x1 800", "x2 256", "x3 4", "c0 1", "y0 40", "y1 8", "fault 1"));
}

TEST(Map, RefusesWhatItCannotBound) {
  for (const auto& [formula, complaint] : std::vector<std::pair<const char*, const char*>>{
           {"y0.f32[4*i0+i1]<-x0.f32[i1-1]", "x0 may be negative"},
           {"y0.f32[4*i0+i1]<-x0.f32[max(x1.s32[i0];0)]", "x0 may be past 31 bits"},
           {"y0.f32[4*i0+i1]<-x0.f32[min(abs(x1.s32[i0]);9)]", "x0 may be past 31 bits"},
           {"y0.f32[4*i0+i1]<-x0.f32[rem(x1.s32[i0];9)]", "x0 may be negative"},
           {"y0.s32[5*i0+i1]<-7", "leaves gaps"},
           {"y0.s32[i0+i1]<-7", "twice"},
           {"y0.s32[4*i0+i1+1]<-7", "leaves gaps"},
           {"y0.s32[i0]<-i1", "depends on i1"},
           {"y0.s32[i0]<-i2", "last loop is i1"},
           {"exp(x)", "stores nothing"},
       }) {
    const std::string given = formula;
    EXPECT_THAT([&] { map_with("3x4", given); },
                testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(complaint)));
  }
  EXPECT_THROW(map_with("65536x65536", "y0.s32[0]<-7"), std::invalid_argument);
  EXPECT_THROW(map_with("3x0", "y0.s32[0]<-7"), std::invalid_argument);
}

TEST(Map, ComputesSoftmax) {
  const Workload softmax =
      map_with("3x200", "v0<-x0.f32[200*i0+i1]|v1<-exp(sub(v0;greatest(v0)))|y0.f32[200*i0+i1]<-div(v1;sum(v1))");
  const std::vector<float> x = Random(1).reals(600, -5, 5);
  const std::vector<float> y = results<float>(softmax, with_x0(x));
  for (int i = 0; i < 600; ++i) {
    double sum = 0;
    for (int j = i / 200 * 200; j < (i / 200 + 1) * 200; ++j) sum += std::exp(double{x[j]} - x[i]);
    EXPECT_NEAR(y[i] * sum, 1, 2e-6);
  }
}

/// 2^24 absorbs a 1, and not a 2. So two ones count only if they meet each other before they meet it.
TEST(Map, SumsInItsStatedOrder) {
  const auto ones_count = [](int first, int second) {
    std::vector<float> x(3000);
    x[0] = 0x1p24F;
    x[first] = x[second] = 1;
    return results<float>(map_with("3000", "y0.f32[0]<-sum(x0.f32[i0])"), with_x0(x))[0] > 0x1p24F;
  };
  EXPECT_TRUE(ones_count(64, 192));    // in one partial sum
  EXPECT_FALSE(ones_count(128, 256));  // in that of point 0
  EXPECT_TRUE(ones_count(1, 3));
  EXPECT_FALSE(ones_count(2, 3));
  EXPECT_TRUE(ones_count(1024, 2047));  // in one segment
  EXPECT_FALSE(ones_count(2047, 2048));
}

TEST(Map, ConvertsWhatItLoadsAndStores) {
  const Operands reals = with_x0<float>({NAN, -200, 0.5F, 1.5F, 300});
  EXPECT_THAT(results<std::int8_t>(map_with("5", "y0.s8[i0]<-x0.f32[i0]"), reals), ElementsAre(-128, -128, 0, 2, 127));
  EXPECT_THAT(results<std::uint8_t>(map_with("5", "y0.u8[4-i0]<-x0.f32[i0]"), reals), ElementsAre(255, 2, 0, 0, 0));
  const Operands wide = with_x0<std::int64_t>({-(std::int64_t{1} << 40), -2, 257});
  EXPECT_THAT(results<std::int64_t>(map_with("3", "y0.s64[i0]<-x0.s64[i0]"), wide), ElementsAre(INT32_MIN, -2, 257));
  EXPECT_THAT(results<std::uint8_t>(map_with("3", "y0.u8[i0]<-x0.s64[i0]"), wide), ElementsAre(0, 254, 1));
}

TEST(Map, GivesItsOutputsInTurnAndThenItsFault) {
  const std::string stores = "y0.s32[i0+2*i1]<-sub(i1;i0)|y1.s32[i0]<-sum(add(i0;i1))|fault<-";
  EXPECT_THAT(results<int>(map_with("2x2", stores + "less(i0;i1)")), ElementsAre(0, -1, 1, 0, 1, 3, 1));
  EXPECT_EQ(results<int>(map_with("2x2", stores + "less(1;i1)")).back(), 0);
}

TEST(Map, IsDrawnAScaleThatSpreadsItsOutputs) {
  const Workload quantize = map_with("4x500", "y0.u8[500*i0+i1]<-add(round(div(x0.f32[500*i0+i1];x1.f32[0]));c0)");
  for (int seed = 0; seed < 10; ++seed) {
    const Bytes outputs = reference(quantize, make_operands(quantize, seed));
    EXPECT_GT(std::set(outputs.begin(), outputs.end()).size(), 12);
  }
}

TEST(Map, AwkwardOnesAreValidAndTelling) {
  Random random(4);
  int telling = 0;
  for (int i = 0; i < 100; ++i) {
    const Workload workload = map_operator().awkward(random, {Layout::rows, i, i % 4 == 0});
    EXPECT_EQ(parse_key(key_of(workload), {&map_operator()}), workload);
    if (reference(workload, make_operands(workload, 1)) != reference(workload, make_operands(workload, 2))) ++telling;
  }
  EXPECT_GE(telling, 95);
}

}  // namespace
}  // namespace qtune
