// The default files in ONNX Runtime as it comes, with all of its fusions.
#include "deploy/onnxruntime/session.h"
#include "formats/onnx/load.h"
#include "graph/passes/product.h"
#include "tests/quantize/fixture.h"

namespace qtune::test {
namespace {

class StockRuntime : public Quantize {
 protected:
  double stock_error_on(const Arrays& inputs) const {
    const Model model = load_model(at("int8.onnx"));
    return error_of(ort::run_model(model, inputs, {}).outputs.at("y"), inputs);
  }

  Array integer_weights() const {
    const Model model = load_model(at("int8.onnx"));
    const std::string name = find_products(model.graph).at(0).w.data;
    return quantize::as_floats(evaluate(model.graph, {}, {{name}}).front());
  }
};

/// Whatever this processor has, the weights themselves show whether vpmaddubsw could saturate.
TEST_F(StockRuntime, NoTwoNeighbouringWeightsCanSaturate) {
  struct Case {
    std::string node;
    Extents weights;
    Extents order;  // of the weights' axes, such that each filter is a row in the order in which it is summed
    Extents input;
  };
  for (const auto& [node, shape, order, input] :
       std::vector<Case>{{"MatMul", {301, 6}, {1, 0}, {16, 301}},
                         {"Gemm<transB = 1>", {6, 301}, {0, 1}, {16, 301}},
                         {"Conv", {6, 8, 3, 3}, {0, 2, 3, 1}, {1, 8, 6, 6}},
                         {"Conv", {6, 3, 3, 3}, {0, 2, 3, 1}, {1, 3, 6, 6}},
                         {"Conv<group = 3>", {6, 1, 3, 3}, {0, 2, 3, 1}, {1, 3, 6, 6}}}) {
    Array weights = normal(shape, 0, 0.2F);
    for (float& weight : floats(weights)) weight += 1;
    write("float.onnx", text::format("(float[{}] x) => (y)", input.size() == 2 ? "m, k" : "n, c, h, v"),
          literal("float", "w", weights), "p = " + node + "(x, w)  y = Identity(p)");
    write_samples(8, [&](int i) { return normal(input, i); });
    for (const Words& flags : {Words{"--data", "data"}, Words{"--data", "data", "--per-tensor"}, Words{}}) {
      SCOPED_TRACE(text::format("{} of {}, with {} flags", node, text_of(shape), flags.size()));
      quantize(flags);
      const bool is_transposed_already = flags.empty() && node.starts_with("Gemm");
      const Array filters = quantize::transposed(integer_weights(), is_transposed_already ? Extents{1, 0} : order);
      const std::size_t length = floats(filters).size() / 6;
      float largest = 0;
      for (std::size_t first = 0; first < 6 * length; first += length) {
        for (std::size_t k = first; k + 1 < first + length; k += 2)
          largest = std::max(largest, std::abs(floats(filters)[k] + floats(filters)[k + 1]));
      }
      EXPECT_THAT(largest, testing::AllOf(testing::Le(128), testing::Ge(100)));
      EXPECT_LT(stock_error_on({{"x", normal(input, 0)}}), 0.03);
    }
  }
}

TEST_F(StockRuntime, OpensAModelWhateverItsClamps) {
  write_samples(8, [](int i) { return normal({2, 4, 6, 6}, i); });
  for (const std::string first : {"Clip(c, lo, hi)", "Relu(c)", "Identity(c)"}) {
    write("float.onnx", "(float[n, 4, 6, 6] x) => (y)",
          "float[4, 4, 3, 3] w, float[4, 4, 1, 1] v, float[4] b, float lo = {-0.3}, float hi = {6}, float top = {2}",
          "c = Conv(x, w, b)  once = " + first +
              " same = Identity(once)  twice = Clip(same, lo, top)  y = Conv(twice, v, b)");
    quantize();
    EXPECT_THAT(forms(), testing::Contains("conv2d u8,epilogue=bias_f32+clamp"));
    EXPECT_LT(stock_error_on({{"x", normal({2, 4, 6, 6}, 0)}}), 0.03);
  }
}

TEST_F(StockRuntime, ABiasFitsIn32BitsBesideTinyWeights) {
  write("float.onnx", "(float[n, 4, 2, 2] x) => (y)",
        literal("float", "w", normal({4, 4, 1, 1}, 0, 1e-7F)) + ", float[4] b = {3, -2, 1, 2}, float[4, 4, 1, 1] v",
        "c = Conv(x, w, b)  y = Conv(c, v)");
  write_samples(8, [](int i) { return normal({2, 4, 2, 2}, i); });
  quantize({"--data", "data", "--max-error", "1"});
  EXPECT_LT(stock_error_on({{"x", normal({2, 4, 2, 2}, 0)}}), 0.03);
}

TEST_F(StockRuntime, EachProductIsInTheFormThatItRunsIn8Bits) {
  write("float.onnx", "(float[n, 4, 6, 6] x) => (y)",
        "float[4, 4, 1, 1] w, float[4, 4, 1, 1] v, float[4] b, float[4, 4] u",
        R"(c = Conv(x, w, b)  gate = Sigmoid(c)  h = Mul(c, gate)  d = Conv(h, v, b)  r = Relu(d)
           p = GlobalAveragePool(r)  f = Flatten(p)  m = MatMul(f, u)  y = Add(m, b))");
  write_samples(8, [](int i) { return normal({8, 4, 6, 6}, i); });
  quantize({"--data", "data", "--max-error", "1"});
  EXPECT_THAT(forms(), UnorderedElementsAre("conv2d u8,epilogue=bias_f32", "conv2d u8,epilogue=bias_f32+clamp",
                                            "dense f32,epilogue=bias_i32"));
  EXPECT_LT(stock_error_on({{"x", normal({8, 4, 6, 6}, 0)}}), 0.03);
}

TEST_F(StockRuntime, AStackOfMatricesIsAWeight) {
  write("float.onnx", "(float[n, 3, 5, 16] x) => (y)", "float[3, 16, 8] w", "y = MatMul(x, w)");
  write_samples(8, [](int i) { return normal({2, 3, 5, 16}, i); });
  for (const Words& flags : {Words{"--data", "data"}, Words{}}) {
    EXPECT_EQ(quantize(flags)["quantized"], 1);
    EXPECT_EQ(integer_weights().shape, (Extents{3, 16, 8}));
    EXPECT_THAT(forms(), testing::ElementsAre("batch_matmul f32"));
    EXPECT_LT(stock_error_on({{"x", normal({2, 3, 5, 16}, 0)}}), 0.03);
  }
}

TEST_F(StockRuntime, ADynamicModelTakesAnEmptyTensor) {
  write("float.onnx", "(float[n, s, 16] x) => (y)", "float[16, 4] w", "y = MatMul(x, w)");
  quantize({});
  for (const Extents& shape : {Extents{0, 2, 16}, Extents{2, 0, 16}})
    EXPECT_EQ(output_of("int8.onnx", {{"x", quantize::zeros(shape)}}).shape, (Extents{shape[0], shape[1], 4}));
}

}  // namespace
}  // namespace qtune::test
