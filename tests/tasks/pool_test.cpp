#include "tasks/operators/pool.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/tasks/outputs.h"

namespace qtune {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using testing::ThrowsMessage;

template <class Element>
Operands inputs(const std::vector<Element>& a) {
  Operands operands;
  operands.set("a", a);
  return operands;
}

// Histories are keyed by this string.
TEST(Pool, SpellsEveryField) {
  const Pooling pool{PoolKind::average_of_padding, 2,        6,       {10, 3, 4, 1, 1, 3, 2},
                     {30, 5, 2, 6, 2, 4, 1},       Type::u8, Type::s8};
  const std::string key =
      "pool:batch=2,size=10x30,channels=6,kernel=3x5,stride=4x2,dilation=1x6,pad=1x2x3x4,output_pad=2x1,"
      "kind=average_of_padding,a=u8,out=s8";
  EXPECT_EQ(key_of(workload_of(pool)), key);
  EXPECT_EQ(pooling_of(parse_key(key)), pool);
}

TEST(Pool, AMaximumPassesOverPaddingAndKeepsNan) {
  const std::string key = "pool:size=1x4,channels=1,kernel=1x2,pad=0x2x0x0";
  EXPECT_THAT(outputs(key, inputs<float>({-3, -2, NAN, 5})), ElementsAre(-HUGE_VAL, -3, -2, IsNan(), IsNan()));
  EXPECT_THAT(outputs(key + ",a=s8,out=s8", inputs<std::int8_t>({-3, -2, -9, 5})), ElementsAre(-128, -3, -2, -2, 5));
}

TEST(Pool, AMaximumPutsZeroAboveMinusZero) {
  const std::vector<double> maxima =
      outputs("pool:size=1x4,channels=1,kernel=1x2", inputs<float>({-0.0F, 0, -0.0F, -0.0F}));
  EXPECT_THAT(maxima, testing::Pointwise(testing::Eq(), {0, 0, 0}));
  EXPECT_TRUE(!std::signbit(maxima[0]) && !std::signbit(maxima[1]) && std::signbit(maxima[2]));
}

// The windows are [pad pad], [pad 4], [4 8], [8 pad] and [pad output_pad].
TEST(Pool, AnAverageCountsPaddingOnlyIfAskedAndOutputPaddingNever) {
  const std::string key = "pool:size=1x2,channels=1,kernel=1x2,output_pad=0x1,pad=0x2x0x";
  const Operands operands = inputs<float>({4, 8});
  EXPECT_THAT(outputs(key + "1,kind=average", operands), ElementsAre(0, 4, 6, 8, 0));
  EXPECT_THAT(outputs(key + "1,kind=average_of_padding", operands), ElementsAre(0, 2, 6, 4, 0));
  EXPECT_THAT(outputs(key + "0,kind=average_of_padding", operands), ElementsAre(0, 2, 6, 8));
}

// Less their zero point the inputs are 10, 15, 245 and -10, and the padding is 0 and not -10.
TEST(Pool, AnAverageOfBytesRoundsTiesToEvenAndSaturates) {
  Operands operands = inputs<std::uint8_t>({20, 25, 255, 0});
  operands.set_scalar("a_scale_value", 0.5F);
  operands.set_scalar("a_zero_value", 10);
  operands.set_scalar("out_scale", 0.5F);
  operands.set_scalar("out_zero", 3);
  const std::string key = "pool:size=1x4,channels=1,kernel=1x2,pad=0x1x0x0,kind=average_of_padding,a=u8";
  EXPECT_THAT(outputs(key + ",out=s8", operands), ElementsAre(5 + 3, 12 + 3, 127, 118 + 3));
  EXPECT_THAT(outputs(key, operands), ElementsAre(2.5, 6.25, 65, 58.75));
}

// A 1 that is added to 1e8 is lost, and a run of them is not.
TEST(Pool, AddsFloatsRunByRun) {
  std::vector<float> a(256, 1);
  a[0] = 1e8F;
  const auto sum = [&](const std::string& size) {
    return 256 * outputs("pool:channels=1,kind=average,size=" + size + ",kernel=" + size, inputs(a)).at(0);
  };
  EXPECT_EQ(sum("1x256"), 1e8 + 128);
  EXPECT_EQ(sum("4x64"), 1e8 + 192);
  EXPECT_EQ(sum("256x1"), 1e8);
}

TEST(Pool, NamesWhatIsWrong) {
  for (const auto& [fields, cause] : std::vector<std::pair<std::string, std::string>>{
           {"size=8,kernel=2,kind=median", "use one of max"},
           {"size=8,kernel=2,a=s8", "a maximum keeps its type"},
           {"size=8,kernel=2,a=f16,out=f16", "s8, u8 or f32"},
           {"size=8,kernel=9", "larger than the padded input"},
           {"size=8,kernel=2,stride=0", "1 or more"},
           {"size=8,kernel=2,pad=-1", "0 or more"},
           {"size=3000,kernel=3000", "8388608 taps"},
           {"size=9000000000000000000,kernel=2", "past the limit"},
       }) {
    EXPECT_THAT([&] { parse_key("pool:channels=4," + fields); }, ThrowsMessage<std::invalid_argument>(HasSubstr(cause)))
        << fields;
  }
}

}  // namespace
}  // namespace qtune
