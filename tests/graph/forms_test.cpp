// The ways in which a dense layer is written. checked_key() also holds each against ONNX Runtime.
#include "tests/graph/fixture.h"

namespace qtune {
namespace {

using testing::ElementsAre;
using Forms = ModelTest;

TEST_F(Forms, MatMulIntegerAloneGivesSums) {
  EXPECT_EQ(checked_key({.nodes = "y = MatMulInteger(a, w)"}), "dense:m=4,n=6,k=32");
}

TEST_F(Forms, Dynamic) {
  EXPECT_EQ(checked_key({.inputs = "float[2, 3, 32] x", .constants = "int8[6] zeros = {0, 0, 0, 0, 0, 0}", .nodes = R"(
              a, scale, zero = DynamicQuantizeLinear(x)
              scales = Mul(scale, ws_scale)
              sum = MatMulInteger(a, w, zero, zeros)
              real = Cast<to = 1>(sum)
              scaled = Mul(real, scales)
              y = Add(bias, scaled))"}),
            "dense:m=6,n=6,k=32,a=u8,a_zero=tensor,out=f32,epilogue=bias_f32");
}

TEST_F(Forms, QLinearMatMul) {
  EXPECT_EQ(checked_key({.inputs = "uint8[4, 32] a",
                         .nodes = "y = QLinearMatMul(a, a_step, u120, w, w_scale, s0, y_step, u120)"}),
            "dense:m=4,n=6,k=32,a=u8,a_zero=tensor,out=u8");
  EXPECT_EQ(checked_key({.inputs = "uint8[4, 32] a",
                         .constants = "uint8[32, 6] v, uint8[6] zeros",
                         .nodes = "y = QLinearMatMul(a, a_step, u0, v, ws_scale, zeros, a_step, u120)"}),
            "dense:m=4,n=6,k=32,a=u8,w=u8,w_zero=channel,out=u8");
}

TEST_F(Forms, QGemm) {
  EXPECT_EQ(
      checked_key(
          {.nodes = "y = com.microsoft.QGemm<transB = 1>(a, a_step, s5, w_nk, w_scale, s0, int_bias, y_step, s5)"}),
      "dense:m=4,n=6,k=32,a_zero=tensor,w_layout=nk,out=s8,epilogue=bias_i32");
  EXPECT_EQ(checked_key({.nodes = "y = com.microsoft.QGemm(a, a_step, s0, w, w_scale, s5)"}),
            "dense:m=4,n=6,k=32,w_zero=tensor,out=f32");
}

TEST_F(Forms, MatMulIntegerToFloat) {
  EXPECT_EQ(checked_key({.inputs = "uint8[4, 32] a",
                         .nodes = "y = com.microsoft.MatMulIntegerToFloat(a, w, a_step, w_scale, u120, s5, bias)"}),
            "dense:m=4,n=6,k=32,a=u8,a_zero=tensor,w_zero=tensor,out=f32,epilogue=bias_f32");
}

TEST_F(Forms, DynamicQuantizeMatMul) {
  EXPECT_EQ(checked_key({.inputs = "float[4, 32] x",
                         .nodes = "z = com.microsoft.DynamicQuantizeMatMul(x, w, ws_scale, , bias) y = Relu(z)"}),
            "dense:m=4,n=6,k=32,a=u8,a_zero=tensor,out=f32,epilogue=bias_f32+clamp");
}

TEST_F(Forms, QdqWithScalesOfEveryShapeAndNoZeroPoints) {
  for (const std::string scale : {"float v_scale", "float[1] v_scale", "float[6] v_scale"}) {
    EXPECT_EQ(checked_key({.constants = scale, .nodes = R"(
                x = DequantizeLinear(a, a_step)
                v = DequantizeLinear<axis = -1>(w, v_scale)
                y = MatMul(x, v))"}),
              "dense:m=4,n=6,k=32,out=f32");
  }
}

TEST_F(Forms, QdqInHalfPrecision) {
  EXPECT_EQ(checked_key({.constants = "float16 step = {8192}", .nodes = R"(
              x = DequantizeLinear(a, step)
              v = DequantizeLinear(w, step)
              y = MatMul(x, v))"}),
            "dense:m=4,n=6,k=32,out=f16");
}

TEST_F(Forms, QdqInMicrosoftsDomain) {
  EXPECT_EQ(checked_key({.inputs = "float[4, 32] real", .nodes = R"(
              a = com.microsoft.QuantizeLinear(real, a_step, u120)
              x = com.microsoft.DequantizeLinear(a, a_step, u120)
              v = com.microsoft.DequantizeLinear(w, w_scale)
              z = MatMul(x, v)
              y = com.microsoft.QuantizeLinear(z, y_step, s5))"}),
            "dense:m=4,n=6,k=32,a=u8,a_zero=tensor,out=s8");
}

TEST_F(Forms, FakeQuantizedWithConstantsAndIdentities) {
  EXPECT_EQ(checked_key({.inputs = "float[1, 4, 32] real", .constants = "float[6, 32] weight", .nodes = R"(
              step = Constant<value_float = 0.02>()
              zero = Constant<value = int8 {0}>()
              same_zero = Identity(zero)
              steps = Constant<value_floats = [0.004, 0.005, 0.006, 0.007, 0.008, 0.009]>()
              channels = Constant<value_ints = [6]>()
              wide_zeros = ConstantOfShape<value = int32[1] {0}>(channels)
              zeros = Cast<to = 3>(wide_zeros)
              a = QuantizeLinear(real, step, same_zero)
              x = DequantizeLinear(a, step, same_zero)
              q = QuantizeLinear<axis = 0>(weight, steps, zeros)
              v = DequantizeLinear<axis = 0>(q, steps, zeros)
              same_v = Identity(v)
              t = Transpose<perm = [1, 0]>(same_v)
              z = MatMul(x, t)
              y = Add(bias, z))"}),
            "dense:m=4,n=6,k=32,w_layout=nk,out=f32,epilogue=bias_f32");
}

TEST_F(Forms, GemmWhoseTranspositionsCancel) {
  EXPECT_EQ(checked_key({.nodes = R"(
              x = DequantizeLinear(a, a_step, s5)
              v = DequantizeLinear(w, ws_scale)
              t = Transpose(v)
              y = Gemm<transB = 1>(x, t, bias))"}),
            "dense:m=4,n=6,k=32,a_zero=tensor,out=f32,epilogue=bias_f32");
}

TEST_F(Forms, ReshapesAfterDequantize) {
  EXPECT_EQ(
      checked_key({.inputs = "int8[4, 2, 16] a", .constants = "int8[192] flat, int64[2] shape = {6, 32}", .nodes = R"(
              x = DequantizeLinear(a, a_step)
              rows = Flatten(x)
              v = DequantizeLinear(flat, w_scale)
              matrix = Reshape(v, shape)
              t = Transpose(matrix)
              y = MatMul(rows, t))"}),
      "dense:m=4,n=6,k=32,w_layout=nk,out=f32");
}

TEST_F(Forms, TransposedActivations) {
  const std::string operands = "x = DequantizeLinear(a, a_step) v = DequantizeLinear(w, w_scale) ";
  for (const std::string nodes : {"y = Gemm<transA = 1>(x, v)", "t = Transpose(x) y = MatMul(t, v)"}) {
    EXPECT_EQ(checked_key({.inputs = "int8[32, 4] a", .nodes = operands + nodes}), "dense:m=4,n=6,k=32,out=f32");
  }
}

TEST_F(Forms, ScalesFollowTheirAxisThroughReshapeAndTranspose) {
  EXPECT_EQ(checked_key({.constants = "int8[4, 6, 8] cube, int64[2] shape = {32, 6}", .nodes = R"(
              x = DequantizeLinear(a, a_step)
              u = DequantizeLinear<axis = 1>(cube, ws_scale)
              t = Transpose<perm = [2, 0, 1]>(u)
              v = Reshape(t, shape)
              y = MatMul(x, v))"}),
            "dense:m=4,n=6,k=32,out=f32");
  // Keras keeps attention's weights as [k][heads][size], so a scale may serve several channels.
  EXPECT_EQ(checked_key({.constants = "int8[32, 2, 6] cube, int8[6] zeros, int64[2] shape = {32, 12}", .nodes = R"(
              x = DequantizeLinear(a, a_step)
              u = DequantizeLinear<axis = 2>(cube, ws_scale, zeros)
              v = Reshape(u, shape)
              y = MatMul(x, v))"}),
            "dense:m=4,n=12,k=32,w_zero=channel,out=f32");
}

TEST_F(Forms, AGemmWithOneOutputKeepsItsLayout) {
  EXPECT_EQ(checked_key({.constants = "int8[1, 32] row", .nodes = R"(
              x = DequantizeLinear(a, a_step)
              v = DequantizeLinear(row, w_scale)
              y = Gemm<transB = 1>(x, v))"}),
            "dense:m=4,n=1,k=32,w_layout=nk,out=f32");
}

TEST_F(Forms, TheProjectionOfQAttention) {
  EXPECT_EQ(checked_key({.inputs = "uint8[2, 3, 32] a", .nodes = R"(
              z = com.microsoft.QAttention<num_heads = 1>(a, w, bias, a_step, ws_scale, , u120)
              y = Relu(z))"}),
            "dense:m=6,n=6,k=32,a=u8,a_zero=tensor,out=f32,epilogue=bias_f32");
}

TEST_F(Forms, VectorActivationIsOneRow) {
  EXPECT_EQ(checked_key({.inputs = "int8[32] a", .nodes = "z = MatMulInteger(a, w) y = Add(z, int_bias)"}),
            "dense:m=1,n=6,k=32,epilogue=bias_i32");
}

TEST_F(Forms, WeightsOrTheirZeroPointAsInputs) {
  EXPECT_EQ(checked_key({.inputs = "uint8[4, 32] a, int8[32, 9] v", .nodes = "y = MatMulInteger(a, v)"}),
            "dense:m=4,n=9,k=32,a=u8,weights=variable");
  EXPECT_EQ(checked_key({.inputs = "int8[4, 32] a, int8 zero", .nodes = "y = MatMulInteger(a, w, , zero)"}),
            "dense:m=4,n=6,k=32,w_zero=tensor,weights=variable");
}

TEST_F(Forms, InitializerListedAsInputOrOutputIsConstant) {
  EXPECT_EQ(
      checked_key({.inputs = "int8[4, 32] a, int8[32, 6] w", .nodes = "y = MatMulInteger(a, w)", .outputs = "y, a, w"}),
      "dense:m=4,n=6,k=32");
}

TEST_F(Forms, NodesOutOfOrder) {
  EXPECT_EQ(checked_key({.nodes = "y = MatMulInteger(a, t) t = Transpose(w_nk)"}), "dense:m=4,n=6,k=32");
}

TEST_F(Forms, InsideAFunction) {
  EXPECT_EQ(checked_key({.nodes = "y = custom.Layer(a, w)", .functions = R"(<domain: "custom", opset_import: ["" : 21]>
                                         Layer (p, q) => (r) { r = MatMulInteger(p, q) })"}),
            "dense:m=4,n=6,k=32");
}

TEST_F(Forms, EqualWorkloadsMergeAndMayShareADequantize) {
  const auto path = write({.constants = "int8[32, 6] other",
                           .nodes = R"(
    x = DequantizeLinear(a, a_step)
    v = DequantizeLinear(w, w_scale)
    u = DequantizeLinear(other, ws_scale)
    ["first <layer>"] y = MatMul(x, v)
    z = MatMul(x, u))",
                           .outputs = "y, z"});
  const Extraction extraction = extract_tasks(path, {});
  EXPECT_THAT(counted_keys(extraction), ElementsAre("2 dense:m=4,n=6,k=32,out=f32"));
  EXPECT_THAT(extraction.tasks.tasks().front().nodes, ElementsAre("first <layer>", "MatMul:z"));
  expect_agreement(path);
}

}  // namespace
}  // namespace qtune
