#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <set>

#include "tasks/key.h"
#include "tests/tasks/outputs.h"

namespace qtune {
namespace {

using testing::ElementsAre;
using testing::IsNan;

Bytes bytes(std::initializer_list<int> values) { return {values.begin(), values.end()}; }

/// A product's operands, with scales of 1 and zero points of 0 unless they are given.
struct Values {
  Bytes a, w, a_zero, w_zero;
  float a_scale = 1;
  std::vector<float> w_scale{1};
  std::vector<std::int32_t> bias_i32;
  std::vector<float> bias_f32;
  Bytes residual;
  float residual_scale = 1;
  int residual_zero = 0;
  float out_scale = 1;
  int out_zero = 0;
  float lo = 0, hi = 0;

  operator Operands() const {
    Operands operands;
    operands.set("a", a);
    operands.set("w", w);
    operands.set("a_zero", a_zero);
    operands.set("w_zero", w_zero);
    operands.set("w_scale", w_scale);
    operands.set("bias_i32", bias_i32);
    operands.set("bias_f32", bias_f32);
    operands.set("residual", residual);
    operands.set_scalar("a_scale", a_scale);
    operands.set_scalar("residual_scale", residual_scale);
    operands.set_scalar("residual_zero", residual_zero);
    operands.set_scalar("out_scale", out_scale);
    operands.set_scalar("out_zero", out_zero);
    operands.set_scalar("lo", lo);
    operands.set_scalar("hi", hi);
    return operands;
  }
};

TEST(Reference, SubtractsZeroPointsInEitherLayout) {
  Values operands{
      .a = bytes({10, 250, 0, 7}), .w = bytes({-128, 2, 127, -4}), .a_zero = bytes({7}), .w_zero = bytes({1, -2})};
  const std::string key = "dense:m=2,n=2,k=2,a=u8,a_zero=tensor,w_zero=channel";
  const auto expected = ElementsAre(3 * -129 + 243 * 126, 3 * 4 + 243 * -2, -7 * -129, -7 * 4);
  EXPECT_THAT(outputs(key, operands), expected);
  operands.w = bytes({-128, 127, 2, -4});
  EXPECT_THAT(outputs(key + ",w_layout=nk", operands), expected);
}

TEST(Reference, BroadcastsAndTransposesBatches) {
  // Two batches of a 2 x 1 matrix, each against two heads of a 1 x 1 one.
  const Values operands{.a = bytes({1, 2, 3, 4}), .w = bytes({10, 100})};
  EXPECT_THAT(outputs("batch_matmul:batch=2,heads=2,m=2,n=1,k=1,a_broadcast=heads,w_broadcast=batch", operands),
              ElementsAre(10, 20, 100, 200, 30, 40, 300, 400));
  EXPECT_THAT(outputs("batch_matmul:m=2,n=1,k=2,a_layout=km", operands), ElementsAre(310, 420));
}

TEST(Reference, PadsWithTheZeroPoint) {
  const Values operands{.a = bytes({51, 52, 53, 54}), .w = bytes({1, 10}), .a_zero = bytes({50})};
  const std::string key = "conv2d:size=1x4,channels=1,filters=1,kernel=1x2,a_zero=tensor,pad=0x1x0x2";
  EXPECT_THAT(outputs(key, operands), ElementsAre(10, 21, 32, 43, 4, 0));
  EXPECT_THAT(outputs(key + ",stride=2,dilation=2", operands), ElementsAre(20, 42, 4));
}

TEST(Reference, TransposedConvolutionScattersEachInput) {
  const Values operands{.a = bytes({1, 2}), .w = bytes({1, 10, 100})};
  const std::string key = "conv2d_transpose:size=1x2,channels=1,filters=1,kernel=1x3,stride=2";
  EXPECT_THAT(outputs(key, operands), ElementsAre(1, 10, 102, 20, 200));
  EXPECT_THAT(outputs(key + ",pad=0x1x0x0,output_pad=0x1", operands), ElementsAre(10, 102, 20, 200, 0));
}

TEST(Reference, LaysChannelsOutInBlocks) {
  // Five channels of two pixels, each scaled by its own filter. 99 is in the lanes that fill up a block.
  const std::string key = "conv2d:size=1x2,channels=5,filters=5,kernel=1x1,groups=5,layout=";
  const auto in_layout = [&](const char* layout, const Bytes& a) {
    return outputs(key + layout, Values{.a = a, .w = bytes({1, 2, 3, 4, 5})});
  };
  EXPECT_THAT(in_layout("nhwc", bytes({1, 1, 1, 1, 1, 7, 7, 7, 7, 7})), ElementsAre(1, 2, 3, 4, 5, 7, 14, 21, 28, 35));
  EXPECT_THAT(in_layout("nchw", bytes({1, 7, 1, 7, 1, 7, 1, 7, 1, 7})), ElementsAre(1, 7, 2, 14, 3, 21, 4, 28, 5, 35));
  EXPECT_THAT(in_layout("nchw4c", bytes({1, 1, 1, 1, 7, 7, 7, 7, 1, 99, 99, 99, 7, 99, 99, 99})),
              ElementsAre(1, 2, 3, 4, 7, 14, 21, 28, 5, 0, 0, 0, 35, 0, 0, 0));
}

TEST(Reference, SumsWrap) {
  const Values operands{.a = Bytes(40'000, 255), .w = Bytes(40'000, 255), .bias_i32 = {5}};
  EXPECT_THAT(outputs("dense:m=1,n=1,k=40000,a=u8,w=u8,epilogue=bias_i32", operands),
              ElementsAre(40'000.0 * 255 * 255 + 5 - 0x1p32));
}

TEST(Reference, RoundsTiesToEvenBeforeAddingTheZeroPoint) {
  const Values operands{.a = bytes({1, 3, 5, -1, -3}), .w = bytes({1}), .w_scale = {0.5F}, .out_zero = 101};
  EXPECT_THAT(outputs("dense:m=5,n=1,k=1,out=u8", operands), ElementsAre(101, 103, 103, 101, 99));
}

TEST(Reference, AppliesBiasResidualAndClampInOutputUnits) {
  const Values operands{.a = bytes({4, -100, 100}),
                        .w = bytes({2}),
                        .a_scale = 0.5F,
                        .w_scale = {3},
                        .bias_f32 = {8},
                        .residual = bytes({13, 3, 3}),
                        .residual_scale = 4,
                        .residual_zero = 3,
                        .out_scale = 2,
                        .out_zero = -5,
                        .lo = -5,
                        .hi = 90};
  EXPECT_THAT(outputs("dense:m=3,n=1,k=1,out=s8,epilogue=bias_f32+residual_u8+clamp", operands),
              ElementsAre((12 + 8 + 40) / 2 - 5, -5, 90));
}

TEST(Reference, NanGivesLoOnlyInIntegers) {
  const Values operands{.a = bytes({1}), .w = bytes({1}), .w_scale = {NAN}, .lo = -3, .hi = 9};
  EXPECT_THAT(outputs("dense:m=1,n=1,k=1,out=s8,epilogue=clamp", operands), ElementsAre(-3));
  EXPECT_THAT(outputs("dense:m=1,n=1,k=1,out=f16,epilogue=clamp", operands), ElementsAre(IsNan()));
}

TEST(Reference, GeluIsWithinItsStatedError) {
  constexpr int kCount = 40'001;
  Values operands{.a = bytes({0}), .w = Bytes(kCount)};
  for (int i = 0; i < kCount; ++i) operands.bias_f32.push_back(static_cast<float>(i - 20'000) / 2'000);
  const std::vector<double> values = outputs("dense:m=1,n=40001,k=1,out=f32,epilogue=bias_f32+gelu", operands);
  for (int i = 0; i < kCount; ++i) {
    const double x = operands.bias_f32[i];
    ASSERT_NEAR(values[i], x * std::erfc(-x / std::sqrt(2.0)) / 2, 4e-7 * std::max(1.0, std::abs(x))) << x;
  }
  operands.bias_f32 = {HUGE_VALF, -HUGE_VALF, NAN};
  EXPECT_THAT(outputs("dense:m=1,n=3,k=1,out=f32,epilogue=bias_f32+gelu", operands),
              ElementsAre(HUGE_VAL, testing::DoubleNear(0, 1e-7), IsNan()));
}

// GELU is 0.841 at 1, and 0.346 at 0.5. Were it applied in steps of the output, it would change nothing here.
TEST(Reference, GeluSeesRealUnitsAndKeepsItsPlaceAmongSteps) {
  const Values operands{
      .a = bytes({1}), .w = bytes({1}), .residual = bytes({-1}), .residual_scale = 0.5F, .out_scale = 0.01F};
  EXPECT_THAT(outputs("dense:m=1,n=1,k=1,out=s8,epilogue=gelu", operands), ElementsAre(84));
  EXPECT_THAT(outputs("dense:m=1,n=1,k=1,out=s8,epilogue=gelu+residual_s8", operands), ElementsAre(34));
  EXPECT_THAT(outputs("dense:m=1,n=1,k=1,out=s8,epilogue=residual_s8+gelu", operands), ElementsAre(35));
}

TEST(Reference, ScalesEachRowAfterTheIntegerBiasAndBeforeTheRealOne) {
  Operands operands =
      Values{.a = bytes({1, 2, 3, 4}), .w = bytes({1, 1}), .a_scale = 2, .bias_i32 = {1}, .bias_f32 = {100}};
  operands.set("row_scale", std::vector{1.0F, 10.0F, 0.5F, -1.0F});
  EXPECT_THAT(outputs("batch_matmul:heads=2,m=2,n=1,k=1,out=f32,epilogue=bias_i32+row_scale+bias_f32", operands),
              ElementsAre(104, 160, 104, 90));
}

TEST(Reference, RoundsToHalfAsTheCompilerDoes) {
  __extension__ using Half = _Float16;
  // Every half, the float midway to the next, and that one's neighbours.
  for (std::uint16_t bits = 0; bits < 0x7c00; ++bits) {
    const float value = std::bit_cast<Half>(bits);
    const float next =
        bits == 0x7bff ? 65536.0F : static_cast<float>(std::bit_cast<Half>(static_cast<std::uint16_t>(bits + 1)));
    const float tie = (value + next) / 2;
    for (const float probe : {value, -value, tie, -tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 1e9F)}) {
      ASSERT_EQ(to_half(probe), std::bit_cast<std::uint16_t>(static_cast<Half>(probe))) << probe;
    }
  }
}

// A check on outputs that all saturate, or on no ties, would pass any kernel.
TEST(Operands, RandomOnesSpreadTheOutputs) {
  for (const char* fields : {"k=768", "k=3,a=u8", "k=768,a=u8,a_zero=tensor,w_zero=channel", "k=64,a=u8,w=u8"}) {
    const std::string key = std::string("dense:m=32,n=64,out=s8,") + fields;
    const Operands operands = make_operands(parse_key(key), 1);
    const std::vector<double> values = outputs(key, operands);
    EXPECT_GT(std::set(values.begin(), values.end()).size(), 24) << key;
    EXPECT_LT(std::ranges::count(values, 127) + std::ranges::count(values, -128), values.size() / 20) << key;
    EXPECT_GT(std::set(operands.bytes("w").begin(), operands.bytes("w").end()).size(), 100) << key;
  }
}

TEST(Operands, TiedOnesFallMidway) {
  const std::string key = "dense:m=16,n=16,k=33,out=f32,epilogue=bias_f32";
  const std::vector<double> values = outputs(key, make_operands(parse_key(key), 0, Pattern::ties));
  EXPECT_GT(std::ranges::count_if(values, [](double value) { return value - std::floor(value) == 0.5; }), 100);
}

TEST(Operands, ExtremeOnesAreExtreme) {
  const Workload workload = parse_key("dense:m=2,n=2,k=2,a=u8");
  EXPECT_EQ(make_operands(workload, 0, Pattern::lowest).bytes("w"), Bytes(4, 0x80));
  EXPECT_EQ(make_operands(workload, 0, Pattern::highest).bytes("a"), Bytes(4, 255));
  EXPECT_EQ(outputs("dense:m=2,n=2,k=2,a=u8", make_operands(workload, 0, Pattern::opposite)),
            std::vector(4, 2.0 * 255 * -128));
}

}  // namespace
}  // namespace qtune
