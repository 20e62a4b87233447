// What folds, and what only looks as if it could.
#include "formats/onnx/load.h"
#include "formats/onnx/shapes.h"
#include "tests/graph/fixture.h"

namespace qtune {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

class Folding : public ModelTest {
 protected:
  /// The end of the key of a QDQ matmul whose result `z` the nodes go on with.
  std::string after_matmul(ModelText text) const {
    text.nodes.insert(0, "x = DequantizeLinear(a, a_step) v = DequantizeLinear(w, w_scale) z = MatMul(x, v) ");
    return tail_of(checked_key(text));
  }

  /// The same for a MatMulInteger, whose result is `sum`.
  std::string after_sum(ModelText text) const {
    text.nodes.insert(0, "sum = MatMulInteger(a, w) ");
    return tail_of(checked_key(text));
  }

  static std::string tail_of(std::string key) {
    EXPECT_THAT(key, testing::StartsWith("dense:m=4,n=6,k=32"));
    return key.erase(0, std::string_view("dense:m=4,n=6,k=32,").size());
  }
};

TEST_F(Folding, BiasReluAndQuantize) {
  EXPECT_EQ(after_matmul({.nodes = "b = Add(z, bias) i = Identity(b) r = Relu(i) y = QuantizeLinear(r, y_step, s5)"}),
            "out=s8,epilogue=bias_f32+clamp");
}

TEST_F(Folding, QuantizeWithoutAZeroPoint) {
  EXPECT_EQ(after_matmul({.nodes = "y = QuantizeLinear(z, y_step)"}), "out=u8");
  EXPECT_EQ(after_matmul({.nodes = "y = QuantizeLinear<output_dtype = 3>(z, y_step)"}), "out=s8");
}

TEST_F(Folding, Clips) {
  const std::string bounds = "float lo = {-0.2}, float hi = {0.333}";
  EXPECT_EQ(after_matmul({.constants = bounds, .nodes = "y = Clip(z, , hi)"}), "out=f32,epilogue=clamp");
  EXPECT_EQ(after_matmul({.constants = bounds, .nodes = "r = Relu(z) y = Clip(r, lo, hi)"}), "out=f32,epilogue=clamp");
  EXPECT_EQ(after_matmul({.constants = bounds, .nodes = "c = Clip(z, lo, hi) y = QuantizeLinear(c, y_step, u120)"}),
            "out=u8,epilogue=clamp");
  EXPECT_EQ(after_matmul({.nodes = "y = Clip<min = -0.2, max = 0.3>(z)", .opset = 10}), "out=f32,epilogue=clamp");
}

TEST_F(Folding, MinAndMaxWithOneConstant) {
  EXPECT_EQ(after_matmul({.constants = "float lo = {-0.2}, float hi = {0.333}",
                          .nodes = "m = Max(lo, z) n = Min(m, hi) y = Cast<to = 10>(n)"}),
            "out=f16,epilogue=clamp");
  EXPECT_EQ(after_matmul({.nodes = "y = Min(z, bias)"}), "out=f32");
}

TEST_F(Folding, NoClipWhoseBoundsAreUnknownOrCrossed) {
  EXPECT_EQ(after_matmul({.inputs = "int8[4, 32] a, float lo", .nodes = "y = Clip(z, lo)"}), "out=f32");
  EXPECT_EQ(after_matmul({.nodes = "y = Clip(z, a_step, y_step)"}), "out=f32");
}

TEST_F(Folding, CastToHalfIsTheLastStep) {
  EXPECT_EQ(after_matmul({.nodes = "h = Cast<to = 10>(z) y = Relu(h)"}), "out=f16");
}

TEST_F(Folding, NothingAcrossAQuantize) {
  EXPECT_EQ(
      after_matmul({.nodes = "q = QuantizeLinear(z, y_step, s0) d = DequantizeLinear(q, y_step, s0) y = Add(d, bias)"}),
      "out=s8");
  EXPECT_EQ(after_matmul({.nodes = "q = QuantizeLinear(z, y_step, s0) y = Relu(q)"}), "out=s8");
}

TEST_F(Folding, NoQuantizePerChannelOrTo16Bits) {
  EXPECT_EQ(after_matmul({.nodes = "y = QuantizeLinear(z, ws_scale)"}), "out=f32");
  EXPECT_EQ(after_matmul({.constants = "int16 zero = {0}", .nodes = "y = QuantizeLinear(z, y_step, zero)"}), "out=f32");
}

TEST_F(Folding, NothingOutOfOrderOrTwice) {
  EXPECT_EQ(after_matmul({.nodes = "r = Relu(z) y = Add(r, bias)"}), "out=f32,epilogue=clamp");
  EXPECT_EQ(after_matmul({.nodes = "b = Add(z, bias) c = Add(b, bias) y = Relu(c)"}), "out=f32,epilogue=bias_f32");
  EXPECT_EQ(after_matmul({.nodes = "m = Mul(z, a_step) y = Relu(m)"}), "out=f32");
  EXPECT_EQ(after_sum({.nodes = "c = Cast<to = 1>(sum) m = Mul(c, w_scale) b = Add(m, bias) y = Mul(b, a_step)"}),
            "out=f32,epilogue=bias_f32");
}

TEST_F(Folding, NothingThroughATensorThatOthersNeed) {
  EXPECT_EQ(after_matmul({.nodes = "y = Add(z, bias)", .outputs = "y, z"}), "out=f32");
  EXPECT_EQ(after_matmul({.nodes = "b = Add(z, bias) r = Relu(b) y = Mul(r, b)"}), "out=f32,epilogue=bias_f32");
  EXPECT_EQ(after_matmul({.inputs = "int8[4, 32] a, bool flag", .nodes = R"(
              r = Relu(z)
              y = If(flag) <then_branch = yes () => (t) { t = Neg(z) }, else_branch = no () => (t) { t = Neg(r) }>)"}),
            "out=f32");
}

TEST_F(Folding, OnlyABiasWithOneValueForEachChannel) {
  EXPECT_EQ(after_matmul({.constants = "float[1, 6] b", .nodes = "y = Add(z, b)"}), "out=f32,epilogue=bias_f32");
  for (const std::string other : {"float b", "float[4, 1] b", "float[1, 1, 6] b"}) {
    EXPECT_EQ(after_matmul({.constants = other, .nodes = "y = Add(z, b)"}), "out=f32") << other;
  }
}

TEST_F(Folding, AResidualOfOneRowIsNoBias) {
  EXPECT_EQ(checked_key({.inputs = "int8[1, 32] a, float[1, 6] earlier", .nodes = R"(
              x = DequantizeLinear(a, a_step)
              v = DequantizeLinear(w, w_scale)
              z = MatMul(x, v)
              residual = Tanh(earlier)
              y = Add(z, residual))"}),
            "dense:m=1,n=6,k=32,out=f32,epilogue=residual_f32");
}

TEST_F(Folding, Residuals) {
  const auto with = [&](const std::string& input, const std::string& nodes) {
    return after_matmul({.inputs = "int8[4, 32] a, " + input, .nodes = nodes});
  };
  EXPECT_EQ(with("float[4, 6] r", "b = Add(z, bias) s = Add(r, b) y = Relu(s)"),
            "out=f32,epilogue=bias_f32+residual_f32+clamp");
  EXPECT_EQ(with("float[4, 6] r", "y = Sum(z, r)"), "out=f32,epilogue=residual_f32");
  EXPECT_EQ(
      with("uint8[4, 6] q", "r = DequantizeLinear(q, y_step, u120) s = Add(z, r) y = QuantizeLinear(s, a_step, s5)"),
      "out=s8,epilogue=residual_u8");
  EXPECT_EQ(with("int8[6, 4] q", "d = DequantizeLinear(q, y_step) r = Transpose(d) y = Add(z, r)"),
            "out=f32,epilogue=residual_s8");
  EXPECT_EQ(with("int8[4, 6] q", "r = DequantizeLinear(q, ws_scale) y = Add(z, r)"), "out=f32,epilogue=residual_f32");

  EXPECT_EQ(with("float[4, 6] r", "s = Add(z, r) y = Add(s, bias)"), "out=f32,epilogue=residual_f32");
  EXPECT_EQ(with("float[4, 6] r", "s = Add(z, r) y = Add(s, r)"), "out=f32,epilogue=residual_f32");
  EXPECT_EQ(with("float[4, 6] r", "c = Relu(z) y = Add(c, r)"), "out=f32,epilogue=clamp");
  EXPECT_EQ(with("float[4, 6] r", "y = Sum(z, r, r)"), "out=f32");
  EXPECT_EQ(with("float[2, 4, 6] r", "y = Add(z, r)"), "out=f32");
  EXPECT_EQ(with("float[4, 6] r", "t = Tanh(z) y = Add(z, t)"), "out=f32");
  EXPECT_EQ(after_sum({.inputs = "int8[4, 32] a, int32[4, 6] r", .nodes = "y = Add(sum, r)"}), "");
}

TEST_F(Folding, OfTwoProductsThatAreAddedTheLaterTakesTheResidual) {
  const auto path = write({.nodes = R"(
    x = DequantizeLinear(a, a_step)
    v = DequantizeLinear(w, w_scale)
    u = DequantizeLinear(w_nk, w_scale)
    first = MatMul(x, v)
    second = Gemm<transB = 1>(x, u)
    biased = Add(first, bias)
    sum = Add(biased, second)
    y = Relu(sum))"});
  EXPECT_THAT(counted_keys(extract_tasks(path, {})),
              ElementsAre("1 dense:m=4,n=6,k=32,out=f32,epilogue=bias_f32",
                          "1 dense:m=4,n=6,k=32,w_layout=nk,out=f32,epilogue=residual_f32+clamp"));
  expect_agreement(path);
}

TEST_F(Folding, AnInt32BiasJoinsTheSumOnlyInTheSumsUnits) {
  const auto gemm = [&](const std::string& constants) {
    return tail_of(checked_key({.constants = "float step = {0.001}, " + constants, .nodes = R"(
      x = DequantizeLinear(a, a_step)
      v = DequantizeLinear<axis = 0>(w_nk, step)
      b = DequantizeLinear<axis = 0>(int_bias, bias_step)
      y = Gemm<transB = 1>(x, v, b))"}));
  };
  EXPECT_EQ(gemm("float bias_step = {2e-5}"), "w_layout=nk,out=f32,epilogue=bias_i32");
  EXPECT_EQ(gemm("float bias_step = {2.001e-5}"), "w_layout=nk,out=f32,epilogue=bias_f32");
  EXPECT_EQ(gemm("float[6] bias_step = {2e-5, 2e-5, 2e-5, 2e-5, 2e-5, 4e-5}"), "w_layout=nk,out=f32,epilogue=bias_f32");
}

TEST_F(Folding, ScalesOfASum) {
  for (const std::string nodes :
       {"y = Mul(ws_scale, c)", "s = Mul(ws_scale, a_step) y = Mul(c, s)", "s = Mul(ws_scale, ws_scale) y = Mul(c, s)",
        "m = Mul(c, ws_scale) y = Mul(m, a_step)", "m = Mul(c, ws_scale) y = Mul(m, ws_scale)"}) {
    EXPECT_EQ(after_sum({.nodes = "c = Cast<to = 1>(sum) " + nodes}), "out=f32") << nodes;
  }
  EXPECT_EQ(after_sum({.nodes = "i = Add(sum, int_bias) c = Cast<to = 1>(i) m = Mul(c, a_step) "
                                "n = Mul(m, ws_scale) y = Add(n, bias)"}),
            "out=f32,epilogue=bias_i32+bias_f32");
}

TEST_F(Folding, ASumWithoutAUsableScaleStaysASum) {
  EXPECT_EQ(after_sum({.nodes = "c = Cast<to = 1>(sum) y = Add(c, bias)"}), "");
  EXPECT_EQ(after_sum({.constants = "float[4, 1] row_scale", .nodes = "c = Cast<to = 1>(sum) y = Mul(c, row_scale)"}),
            "");
  EXPECT_EQ(after_sum({.constants = "float16 step = {8192}", .nodes = "c = Cast<to = 10>(sum) y = Mul(c, step)"}), "");
  EXPECT_EQ(after_sum({.nodes = "y = Relu(sum)"}), "");
}

TEST_F(Folding, AMatchNamesItsTensorsAndNodes) {
  const Model model = load_model(write({.inputs = "float[4, 32] x", .nodes = R"(
    a, scale, zero = DynamicQuantizeLinear(x)
    sum = MatMulInteger(a, w, zero)
    scales = Mul(w_scale, scale)
    real = Cast<to = 1>(sum)
    scaled = Mul(real, scales)
    biased = Add(scaled, bias)
    clipped = Clip(biased, y_step, a_step)
    q = QuantizeLinear(clipped, y_step, s5)
    y = DequantizeLinear(q, y_step, s5))"}));
  EXPECT_THAT(match_at(model.graph, {{"x", {4, 32}}}).found,
              ElementsAre(FieldsAre(testing::_, ElementsAre(1, 3, 4, 5, 6, 7), View{"a", {{128, 1}}, "a"}, "scale",
                                    "zero", false, View{"w", {{192, 1}}, "w"}, "w_scale", "", Walk{{6, 1}}, "", "bias",
                                    View{}, "", "", 0.01F, 0.02F, "y_step", "s5", "q", ElementsAre(4, 6))));
}

}  // namespace
}  // namespace qtune
