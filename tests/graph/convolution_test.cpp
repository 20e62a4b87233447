// The ways in which a convolution is written. checked_key() also holds each against ONNX Runtime.
#include <random>

#include "base/format.h"
#include "tests/graph/fixture.h"

namespace qtune {
namespace {

using testing::ElementsAre;
using Convolutions = ModelTest;

const std::string kImage = "int8[1, 4, 5, 7] a";
const std::string kFilter = "int8[6, 4, 3, 3] filter";
const std::string kPlain = "conv2d:size=5x7,channels=4,filters=6,kernel=3x3";

/// `nodes` go on from the float operands `x` and `v`.
ModelText qdq(const std::string& nodes, const std::string& image = kImage, const std::string& filter = kFilter) {
  return {.inputs = image,
          .constants = filter,
          .nodes = "x = DequantizeLinear(a, a_step) v = DequantizeLinear(filter, w_scale) " + nodes};
}

TEST_F(Convolutions, QdqWithEveryStep) {
  EXPECT_EQ(
      checked_key({.inputs = kImage + ", uint8[1, 6, 5, 7] skip", .constants = kFilter + ", int8[6] zeros", .nodes = R"(
              x = DequantizeLinear(a, a_step, s5)
              v = DequantizeLinear<axis = 0>(filter, ws_scale, zeros)
              z = Conv<pads = [1, 1, 1, 1], kernel_shape = [3, 3]>(x, v, bias)
              r = DequantizeLinear(skip, y_step, u120)
              s = Add(r, z)
              c = Relu(s)
              y = QuantizeLinear(c, a_step, s5))"}),
      kPlain + ",pad=1,a_zero=tensor,w_zero=channel,out=s8,epilogue=bias_f32+residual_u8+clamp");
}

TEST_F(Convolutions, ABiasMustRunAlongTheChannels) {
  const auto adding = [&](const std::string& shape) {
    return checked_key(qdq("z = Conv(x, v) y = Add(z, b)", "int8[1, 4, 8, 8] a", kFilter + ", float" + shape + " b"));
  };
  const std::string key = "conv2d:size=8x8,channels=4,filters=6,kernel=3x3,out=f32";
  for (const std::string shape : {"[6, 1, 1]", "[1, 6, 1, 1]"}) EXPECT_EQ(adding(shape), key + ",epilogue=bias_f32");
  for (const std::string shape : {"[6]", "[6, 1]", "[6, 1, 1, 1]"}) EXPECT_EQ(adding(shape), key) << shape;
}

TEST_F(Convolutions, AnInt32BiasJoinsTheSumOnlyInTheSumsUnits) {
  const auto scaled_by = [&](const std::string& step) {
    return checked_key({.inputs = kImage, .constants = kFilter + ", float step = {" + step + "}", .nodes = R"(
      x = DequantizeLinear(a, a_step)
      v = DequantizeLinear(filter, y_step)
      b = DequantizeLinear(int_bias, step)
      y = Conv(x, v, b))"});
  };
  EXPECT_EQ(scaled_by("2e-4"), kPlain + ",out=f32,epilogue=bias_i32");
  EXPECT_EQ(scaled_by("3e-4"), kPlain + ",out=f32,epilogue=bias_f32");
}

TEST_F(Convolutions, QLinearConvWithChannelsFirstOrLast) {
  const std::string operands = "(a, a_step, u120, filter, ws_scale, s0, y_step, u120, int_bias)";
  const std::string key = kPlain + ",pad=0x1x2x0,a=u8,a_zero=tensor,out=u8,epilogue=bias_i32";
  EXPECT_EQ(checked_key({.inputs = "uint8[1, 4, 5, 7] a",
                         .constants = kFilter,
                         .nodes = "y = QLinearConv<pads = [0, 1, 2, 0]>" + operands}),
            key);
  EXPECT_EQ(checked_key({.inputs = "uint8[1, 5, 7, 4] a",
                         .constants = kFilter,
                         .nodes = "y = com.microsoft.QLinearConv<pads = [0, 1, 2, 0], channels_last = 1>" + operands}),
            key);
}

/// ONNX Runtime's CPU has no kernel for it.
TEST_F(Convolutions, QLinearConvTranspose) {
  const auto path = write({.inputs = kImage, .constants = "int8[4, 6, 2, 2] filter", .nodes = R"(
    y = com.microsoft.QLinearConvTranspose<strides = [2, 2]>(a, a_step, s5, filter, ws_scale, s0, y_step, s0, int_bias))"});
  EXPECT_THAT(counted_keys(extract_tasks(path, {})),
              ElementsAre("1 conv2d_transpose:size=5x7,channels=4,filters=6,kernel=2x2,stride=2,a_zero=tensor,out=s8,"
                          "epilogue=bias_i32"));
}

TEST_F(Convolutions, Dynamic) {
  EXPECT_EQ(
      checked_key(
          {.inputs = "float[1, 4, 5, 7] x", .constants = kFilter + ", int64[4] shape = {1, -1, 1, 1}", .nodes = R"(
              a, scale, zero = DynamicQuantizeLinear(x)
              scales = Mul(scale, w_scale)
              sum = ConvInteger<pads = [1, 1, 1, 1]>(a, filter, zero, s5)
              real = Cast<to = 1>(sum)
              scaled = Mul(real, scales)
              b = Reshape(bias, shape)
              y = Add(scaled, b))"}),
      kPlain + ",pad=1,a=u8,a_zero=tensor,w_zero=tensor,out=f32,epilogue=bias_f32");
}

TEST_F(Convolutions, DepthwiseAsTf2onnxWritesIt) {
  EXPECT_EQ(checked_key({.inputs = "int8[1, 5, 7, 6] a",
                         .constants = "int8[3, 3, 6, 1] filter, int64[4] shape = {3, 3, 1, 6}",
                         .nodes = R"(
              nhwc = DequantizeLinear(a, a_step, s5)
              x = Transpose<perm = [0, 3, 1, 2]>(nhwc)
              hwcm = DequantizeLinear<axis = 2>(filter, ws_scale)
              hwio = Reshape(hwcm, shape)
              v = Transpose<perm = [3, 2, 0, 1]>(hwio)
              y = Conv<group = 6, auto_pad = "SAME_UPPER">(x, v))"}),
            "conv2d:size=5x7,channels=6,filters=6,kernel=3x3,pad=1,groups=6,a_zero=tensor,out=f32");
}

TEST_F(Convolutions, OneDimension) {
  EXPECT_EQ(checked_key(qdq("y = Conv<pads = [2, 1], strides = [2]>(x, v)", "int8[2, 4, 9] a", "int8[6, 4, 3] filter")),
            "conv2d:batch=2,size=1x9,channels=4,filters=6,kernel=1x3,stride=1x2,pad=0x2x0x1,out=f32");
}

TEST_F(Convolutions, TheGroupsOfATransposedOneShareItsScales) {
  const auto along = [](int axis) {
    return ModelText{.inputs = "int8[1, 6, 3, 3] a",
                     .constants = "int8[6, 6, 2, 2] filter",
                     .nodes = text::format("x = DequantizeLinear(a, a_step) v = DequantizeLinear<axis = {}>(filter, "
                                           "ws_scale) y = ConvTranspose<group = 2>(x, v)",
                                           axis)};
  };
  EXPECT_EQ(checked_key(along(1)), "conv2d_transpose:size=3x3,channels=6,filters=12,kernel=2x2,groups=2,out=f32");
  EXPECT_EQ(reason(along(0)), "its weight's scales run along the reduction axis");
}

TEST_F(Convolutions, AnOutputShapeDecidesThePadding) {
  const auto key = [&](const std::string& shape) {
    return checked_key(qdq("y = ConvTranspose<strides = [2, 2], output_shape = " + shape + ">(x, v, bias)", kImage,
                           "int8[4, 6, 3, 3] filter"));
  };
  const std::string start = "conv2d_transpose:size=5x7,channels=4,filters=6,kernel=3x3,stride=2,";
  EXPECT_EQ(key("[10, 12]"), start + "pad=1x2x0x1,out=f32,epilogue=bias_f32");
  EXPECT_EQ(key("[12, 15]"), start + "output_pad=1x0,out=f32,epilogue=bias_f32");
}

TEST_F(Convolutions, RandomGeometry) {
  std::mt19937 generator(1);
  const auto draw = [&](int lowest, int highest) {
    return lowest + static_cast<int>(generator() % (highest - lowest + 1));
  };
  const auto pair = [&](int lowest, int highest) {
    const int first = draw(lowest, highest);
    return text::format("{}, {}", first, draw(lowest, highest));
  };
  for (int round = 0; round < 80; ++round) {
    const bool transposed = round % 2 == 1;
    const int groups = draw(1, 3);
    const int channels = draw(1, 3);
    const int filters = draw(2, 3);
    const int stride = draw(1, 3);
    const std::string mode = std::array{"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}.at(round / 2 % 4);
    std::string attributes = text::format(R"(auto_pad = "{}", group = {}, strides = [{}, 2])", mode, groups, stride);
    if (!mode.starts_with("SAME")) attributes += text::format(", dilations = [{}]", pair(1, 2));  // or ORT refuses
    if (mode == "NOTSET") attributes += text::format(", pads = [{0}, {1}, {2}]", round % 3, round % 5 % 2, pair(0, 2));
    if (transposed) attributes += text::format(", output_padding = [{}, 1]", draw(0, stride - 1));
    const std::string image = text::format("int8[2, {}, {}] a", groups * channels, pair(7, 9));
    const std::string filter = text::format("int8[{}, {}, {}] filter", groups * (transposed ? channels : filters),
                                            transposed ? filters : channels, pair(1, 4));
    const std::string node = text::format("y = {}<{}>(x, v)", transposed ? "ConvTranspose" : "Conv", attributes);
    SCOPED_TRACE(text::format("{}; {}; {}", image, filter, node));
    expect_agreement(
        write({.inputs = image,
               .constants = filter,
               .nodes = "x = DequantizeLinear(a, a_step, s5) v = DequantizeLinear(filter, w_scale, s5) " + node}));
  }
}

TEST_F(Convolutions, ThatAreSkipped) {
  EXPECT_EQ(reason(qdq("y = Conv(x, v)", "int8[1, 4, 5, 5, 5] a", "int8[6, 4, 3, 3, 3] filter")),
            "it is a 3-D convolution, and tasks are 1-D or 2-D");
  EXPECT_EQ(reason(qdq("y = Conv<group = 2>(x, v)")),
            "its input, 1x4x5x7, does not fit its weight, 6x4x3x3, with group=2");
  EXPECT_EQ(reason(qdq("y = Conv<dilations = [3, 3]>(x, v)")), "its input, 1x4x5x7, is too small to give an output");
  EXPECT_EQ(reason(qdq("y = Conv<pads = [1, 1]>(x, v)")), "its attribute pads, 1x1, is not valid");
  EXPECT_THAT(refusal(write(qdq("y = Conv<strides = [0, 1]>(x, v)"))),
              testing::HasSubstr("a Conv has a stride below 1"));
  EXPECT_THAT(refusal(write(qdq("y = Attention<kv_num_heads = 0>(x, x, x)"))),
              testing::HasSubstr("kv_num_heads below"));
  EXPECT_EQ(reason(qdq(R"(y = Conv<auto_pad = "SAME">(x, v))")), "its attribute auto_pad, 'SAME', is not valid");
  EXPECT_EQ(reason(qdq("y = Conv<kernel_shape = [1, 1]>(x, v)")), "its kernel_shape is 1x1, but its weight's is 3x3");
  const std::string scales = kFilter + ", float[4] input_scale";
  EXPECT_EQ(reason(qdq("u = DequantizeLinear(filter, input_scale) y = Conv(x, u)", kImage, scales)),
            "its weight's scales run along the reduction axis");
  EXPECT_EQ(reason(qdq("c = DequantizeLinear(a, input_scale) y = Conv(c, v)", kImage, scales)),
            "its activation has more than one scale");
}

}  // namespace
}  // namespace qtune
