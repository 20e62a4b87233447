// tune quantize, judged by tune extract and by ONNX Runtime.
#include "formats/onnx/load.h"
#include "quantize/folding.h"
#include "tests/quantize/fixture.h"

namespace qtune::test {
namespace {

TEST_F(Quantize, ATransformersProjectionsWrite8BitsAndItsOutliersMoveIntoTheWeights) {
  write_transformer(100);
  const json result = quantize();
  EXPECT_EQ(result["quantized"], 7);
  EXPECT_EQ(result["held_out_samples"], 3);
  EXPECT_THAT(forms({"--dim", "sequence=9"}),
              UnorderedElementsAre("dense u8,epilogue=bias_f32", "dense u8", "dense u8", "batch_matmul f32",
                                   "batch_matmul f32", "dense u8,epilogue=bias_f32+clamp", "dense f32"));
  EXPECT_LT(compare()["error"], 0.04);
  EXPECT_THAT(read_file(at("int8.onnx")), testing::Not(HasSubstr("n/smoothed")));
  EXPECT_EQ(tune_json({"infer", "int8.onnx", "--inputs", "data/4.npz", "-o", "out.npz", "--check", "--target",
                       "cpu"})["replaced"],
            7);

  quantize({"--data", "data", "--no-rescale", "--max-error", "9"});
  EXPECT_GT(compare()["error"], 0.2);
}

TEST_F(Quantize, AConvolutionsWeightsMakeUpForEachOthersRounding) {
  const std::vector<std::tuple<Extents, std::string, std::string>> cases{
      {{8, 8, 3, 3}, "[1, 8, 12, 20]", "pads = [1, 1, 1, 1], strides = [2, 2]"},
      {{16, 4, 3, 2}, "[1, 8, 12, 20]", "group = 2, dilations = [2, 1]"},
      {{8, 1, 5, 5}, "[1, 8, 12, 20]", "group = 8"},
      {{8, 8, 131}, "[1, 8, 240]", "group = 1"}};  // longer than one run
  for (const auto& [filter, input, attributes] : cases) {
    write("float.onnx",
          text::format("(float{} x) => (float{} y)", input, filter.size() == 4 ? "[n, c, h, v]" : "[n, c, v]"),
          literal("float", "w", normal(filter, 1)), "y = Conv<" + attributes + ">(x, w)");
    write_samples(16, [&](int i) {
      Array image = normal(filter.size() == 4 ? Extents{1, 8, 12, 20} : Extents{1, 8, 240}, i, 0.03F);
      for (float& value : floats(image)) value += 1;
      return image;
    });
    for (const std::string flag : {"--no-rescale", "--per-tensor", "--reduce-range"}) {
      SCOPED_TRACE(text::format("{} {}", attributes, flag));
      quantize({"--data", "data", "--max-error", "9", flag});
      const double compensated = compare()["nodes"][0]["parts"]["weights"];
      quantize({flag});  // without samples, each goes to the nearest
      EXPECT_LT(compensated, 0.6 * compare()["nodes"][0]["parts"]["weights"].get<double>());
    }
  }
}

TEST_F(Quantize, AMatmulsWeightsMakeUpForEachOthersRounding) {
  write_samples(16, [](int i) {
    Array rows = normal({24, 300}, i, 0.03F);  // longer than one run
    for (float& value : floats(rows)) value += 1;
    return rows;
  });
  const std::vector<std::pair<Extents, std::string>> cases{
      {{300, 24}, "MatMul"}, {{300, 24}, "Gemm"}, {{24, 300}, "Gemm<transB = 1>"}};
  for (const auto& [shape, op] : cases) {
    write("float.onnx", "(float[24, 300] x) => (float[24, 24] y)", literal("float", "w", normal(shape, 1)),
          "y = " + op + "(x, w)");
    for (const std::string flag : {"--threads=2", "--per-tensor", "--reduce-range"}) {
      SCOPED_TRACE(text::format("{} {}", op, flag));
      quantize({"--data", "data", "--max-error", "9", "--no-rescale", flag});
      const double compensated = compare()["nodes"][0]["parts"]["weights"];
      quantize({"--no-rescale", flag});  // without samples, each goes to the nearest
      EXPECT_LT(compensated, 0.3 * compare()["nodes"][0]["parts"]["weights"].get<double>());
    }
  }
}

TEST_F(Quantize, AResidualStreamsChannelsAreRescaledTogetherOrNotAtAll) {
  // Channel 2 of the stream is 100 times the others, and matters no more.
  Array writes = normal({8, 8, 1, 1}, 1, 0.3F);
  Array reads = normal({8, 8, 1, 1}, 2, 0.3F);
  Array head = normal({8, 8}, 3);
  for (std::size_t c = 0; c < 8; ++c) {
    floats(writes)[16 + c] *= 100;
    floats(reads)[c * 8 + 2] /= 100;
    floats(head)[16 + c] /= 100;
  }
  const std::string constants = "float[8] b, float[1, 8, 1, 1] one, " + literal("float", "writes", writes) + ", " +
                                literal("float", "reads", reads) + ", " + literal("float", "head", head);
  write_samples(16, [](int i) { return normal({4, 8, 4, 4}, i); });
  const auto has_stream = [&](const std::string& last, const Words& excluded = {}) {
    write("float.onnx", "(float[n, 8, 4, 4] x) => (float[n, 8] y)", constants,
          R"(c0 = Conv(x, writes, b)  r0 = Relu(c0)  s0 = MaxPool<kernel_shape = [2, 2], pads = [0, 0, 1, 1]>(r0)
             c1 = Conv(s0, reads)  c2 = Conv(c1, writes, b)  a1 = Add(c2, s0)  s1 = Relu(a1)
             c3 = Conv(s1, reads)  c4 = Conv(c3, writes)  a2 = Add(c4, s1) )" +
              last + " p = GlobalAveragePool(s2)  f = Flatten(p)  y = MatMul(f, head)");
    const Model model = load_model(at("float.onnx"));
    const quantize::Survey survey = quantize::survey(model.graph, excluded, false);
    return quantize::stream_of(survey, "s0", 8).has_value();
  };
  EXPECT_FALSE(has_stream("s2 = Tanh(a2)"));
  EXPECT_FALSE(has_stream("s2 = Add(a2, x)"));
  EXPECT_FALSE(has_stream("s2 = Add(a2, one)"));
  EXPECT_FALSE(has_stream("c5 = Conv(c3, one)  s2 = Add(a2, c5)"));
  EXPECT_FALSE(has_stream("s2 = Relu(a2)", {"Conv:c3"}));
  EXPECT_TRUE(has_stream("s2 = Relu(a2)"));

  quantize({"--data", "data", "--max-error", "9", "--exclude", "MatMul*"});
  EXPECT_LT(compare()["error"], 0.02);
  EXPECT_THAT(forms(), testing::Contains(HasSubstr("residual_u8")).Times(2));
  quantize({"--data", "data", "--max-error", "9", "--exclude", "MatMul*", "--no-rescale"});
  EXPECT_GT(compare()["error"], 0.1);
}

TEST_F(Quantize, EveryOptionGivesAFaithfulModelThatExtractMatches) {
  write_transformer(1, /*opset=*/18);
  std::set<std::string> files;
  for (Words flags : std::vector<Words>{{"--calibration", "max"},
                                        {"--calibration", "percentile", "--percentile", "99.9"},
                                        {"--calibration", "entropy"},
                                        {"--calibration", "mse", "--symmetric"},
                                        {"--symmetric"},
                                        {"--per-tensor"},
                                        {"--reduce-range"},
                                        {"--dynamic"},
                                        {"--dynamic", "--no-rescale"},
                                        {"--exclude", "*:[qk]0"}}) {
    flags.insert(flags.end(), {"--data", "data", "--max-error", "1"});
    const json result = quantize(flags);
    EXPECT_LT(compare()["error"], flags[1] == "entropy" ? 0.3 : 0.08) << flags[0] << flags[1];
    EXPECT_EQ(forms({"--dim", "sequence=9"}).size(), result["quantized"]);
    EXPECT_EQ(result["quantized"], flags[0] == "--dynamic" || flags[0] == "--exclude" ? 5 : 7);
    EXPECT_TRUE(files.insert(read_file(at("int8.onnx"))).second);
  }
}

TEST_F(Quantize, DynamicScalesEachRowAndCannotSaturate) {
  write("float.onnx", "(float[n, 32] x) => (float[n, 8] y)", "float[8, 32] w, float[8] b",
        "s = Gemm<transB = 1>(x, w, b)  y = Tanh(s)");
  write_samples(2, [](int i) {
    Array x = normal({64, 32}, i);
    floats(x)[0] = 300;
    std::ranges::fill(floats(x).last(32), 0);
    return x;
  });
  EXPECT_THAT(tune({"quantize", "float.onnx", "-o", "int8.onnx"}).err, HasSubstr("not checked"));
  const json by_row = compare();
  EXPECT_LT(by_row["error"], 0.05);
  EXPECT_EQ(by_row["nodes"][0]["parts"]["saturation"], 0);
  quantize({"--no-rescale"});
  EXPECT_GT(compare()["error"], 0.15);
}

TEST_F(Quantize, AnOldResNetsBiasResidualAndReluFold) {
  const Array variance = quantize::array_of({8}, std::vector<float>{1, 2, 3, 4, 0.5, 1, 2, 3});
  write("float.onnx", "(float[n, 3, 12, 12] x) => (float[n, 4, 12, 12] y)",
        "float[8, 3, 3, 3] w0, float[8, 8, 3, 3] w1, float[8, 1, 3, 3] w2, float[8, 8, 1, 1] w3, float[8, 2, 2, 2] w4, "
        "float[8] g, float[8] b, float[8] mean, " +
            literal("float", "variance", variance),
        R"(c0 = Conv<pads = [1, 1, 1, 1]>(x, w0)  n0 = BatchNormalization(c0, g, b, mean, variance)  r0 = Relu(n0)
           p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r0)
           c1 = Conv<pads = [1, 1, 1, 1]>(p, w1, b)  a1 = Add(c1, p)  r1 = Relu(a1)
           c3 = Conv(r1, w3)  c2 = Conv<pads = [1, 1, 1, 1], group = 8>(r1, w2, b)  a2 = Add(c2, c3)  r2 = Relu(a2)
           y = ConvTranspose<strides = [2, 2], group = 2>(r2, w4))",
        /*opset=*/9);
  write_samples(1, [](int) { return normal({16, 3, 12, 12}, 0); });
  EXPECT_EQ(quantize()["held_out_samples"], 4);
  const std::string block = "conv2d u8,epilogue=bias_f32+residual_u8+clamp";
  EXPECT_THAT(forms(), UnorderedElementsAre("conv2d u8,epilogue=bias_f32+clamp", block, "conv2d u8", block,
                                            "conv2d_transpose f32"));
  EXPECT_LT(compare()["error"], 0.05);
  quantize({});
  EXPECT_EQ(forms().size(), 5);
  EXPECT_LT(compare()["error"], 0.05);
}

TEST_F(Quantize, AResidualIsIn8BitsWhereverItFolds) {
  write("float.onnx", "(float[n, 8, 6, 6] x) => (float[n, 8, 6, 6] y)", "float[8, 8, 1, 1] w, float[8, 1, 1] bias",
        "c = Conv(x, w)  biased = Add(c, bias)  y = Add(biased, x)");
  write_samples(8, [](int i) { return normal({2, 8, 6, 6}, i); });
  quantize();
  EXPECT_THAT(forms(), UnorderedElementsAre("conv2d f32,epilogue=bias_f32+residual_u8"));
}

TEST_F(Quantize, SharedDerivedAndZeroWeightsWork) {
  Array w = normal({32, 32}, 0, 0.2F);
  for (std::size_t k = 0; k < 32; ++k) floats(w)[k * 32 + 5] = floats(w)[7 * 32 + k] = 0;
  write("float.onnx", "(float[n, 32] x) => (float[n, 32] y)",
        literal("float", "w", w) + ", " + literal("float", "none", quantize::zeros({32, 32})),
        R"(a = MatMul(x, w)  b = Gemm<transB = 1>(a, w)  t = Transpose(w)  c = MatMul(b, t)  z = MatMul(c, none)
           zz = MatMul(z, w)  half = Gemm<alpha = 0.5>(c, w)  y = Add(half, zz))");
  write_samples(16, [](int i) { return normal({64, 32}, i); });
  for (const Words& flags : {Words{"--data", "data"}, Words{}}) {
    EXPECT_THAT(quantize(flags)["float_nodes"][0]["reason"], HasSubstr("alpha"));
    EXPECT_EQ(forms().size(), 5);
    EXPECT_LT(compare()["error"], 0.05);
  }
}

TEST_F(Quantize, EvenChannelsAreNotSmoothedHoweverFewTheSamples) {
  Array w = normal({32, 32}, 0, 0.2F);
  std::ranges::fill(floats(w).first(32), 0);
  write("float.onnx", "(float[n, 32] x) => (float[n, 32] y)", literal("float", "w", w), "y = MatMul(x, w)");
  write_samples(4, [](int i) { return normal({16, 32}, i); });
  EXPECT_EQ(quantize()["smoothed"], 0);
}

TEST_F(Quantize, RefusesBadSamplesByFileAndTensor) {
  write_two_layers();
  Array nan = normal({4, 32}, 0);
  floats(nan)[9] = NAN;
  const Array integers{Element::s32, {1, 32}, std::string(128, '\0')};
  for (const auto& [sample, cause] :
       std::vector<std::pair<Arrays, std::string>>{{{{"x", integers}}, "'x' is int32"},
                                                   {{{"x", normal({4, 31}, 0)}}, "'x' is 4x31"},
                                                   {{{"x", nan}}, "'x' holds NaN"},
                                                   {{{"x", normal({0, 32}, 0)}}, "'x' has no samples"}}) {
    write_npz(at("data/5.npz"), sample);
    refuses({"--data", "data"}, "5.npz.*" + cause);
  }
  std::filesystem::create_directories(at("folders/0"));
  refuses({"--data", "folders"}, "0' lacks input 'x'");
  std::filesystem::create_directory(at("empty"));
  refuses({"--data", "empty"}, "holds no samples");
  refuses({"--exclude", "nothing*"}, "matches no matmul");
  refuses({"--asymmetric"}, "requires --data");
}

TEST_F(Quantize, NamesTheTensorThatTurnsNaN) {
  write_two_layers("Sqrt");
  refuses({"--data", "data"}, "npz.*the tensor 'r', from the node 'Sqrt:r'");
}

TEST_F(Quantize, NeverOverwritesOrQuantizesTwice) {
  write_two_layers();
  std::filesystem::create_symlink("float.onnx", at("link.onnx"));
  expect_error({"quantize", "float.onnx", "-o", "link.onnx"}, 2, "overwritten");
  quantize();
  const std::string first = read_file(at("int8.onnx"));
  quantize({"--data", "data", "--threads", "1"});
  EXPECT_EQ(read_file(at("int8.onnx")), first);
  expect_error({"quantize", "int8.onnx", "-o", "again.onnx"}, 2, "already quantized");
}

}  // namespace
}  // namespace qtune::test
