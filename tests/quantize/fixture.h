// Runs tune quantize on float.onnx.
#pragma once

#include "formats/onnx/evaluate.h"
#include "formats/onnx/load.h"
#include "tests/quantize/models.h"

namespace qtune::test {

using nlohmann::json;
using quantize::floats;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

class Quantize : public ModelShell {
 protected:
  json quantize(Words flags = {"--data", "data"}, int status = 0) const {
    flags.insert(flags.begin(), {"quantize", "float.onnx", "-o", "int8.onnx"});
    return tune_json(flags, status);
  }

  void refuses(Words flags, const std::string& cause) const {
    flags.insert(flags.begin(), {"quantize", "float.onnx", "-o", "int8.onnx"});
    const Finished finished = tune(flags);
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, testing::ContainsRegex(cause));
    EXPECT_FALSE(exists(at("int8.onnx")));
  }

  /// Each task's operator, output and epilogue. No node may be skipped.
  Words forms(Words flags = {}) const {
    flags.insert(flags.begin(), {"extract", "int8.onnx"});
    const json listed = tune_json(flags);
    EXPECT_EQ(listed["skipped"], json::array());
    Words all;
    for (const json& task : listed["tasks"]) {
      const std::string key = task["key"];
      all.insert(all.end(), task["count"].get<std::size_t>(),
                 task["op"].get<std::string>() + " " + key.substr(key.find(",out=") + 5));
    }
    return all;
  }

  /// A model's first output, with none of ONNX Runtime's fusions.
  Array output_of(const std::string& file, const Arrays& inputs) const {
    const Model model = load_model(at(file));
    return evaluate(model.graph, inputs, {{model.outputs.front()}}).front();
  }

  /// Relative L2, against float.onnx.
  double error_of(const Array& actual, const Arrays& inputs) const {
    const Array expected = output_of("float.onnx", inputs);
    if (actual.shape != expected.shape) return HUGE_VAL;
    return std::sqrt(quantize::energy(quantize::minus(actual, expected)) / quantize::energy(expected));
  }

  double error_on(const Arrays& inputs) const { return error_of(output_of("int8.onnx", inputs), inputs); }

  /// Attention, then a normalization whose channel 3 is `outlier` times the others, before a feed-forward layer.
  void write_transformer(float outlier, int opset = 17) const {
    Array gamma = quantize::array_of({32}, std::vector<float>(32, 1));
    Array up = normal({32, 64}, 1, 0.2F);
    floats(gamma)[3] = outlier;
    for (float& weight : floats(up).subspan(3 * 64, 64)) weight /= outlier;
    write("float.onnx", "(float[batch, sequence, 32] x) => (float[batch, sequence, 32] y)",
          "float[32, 32] wq, float[32, 32] wk, float[32, 32] wv, float[64, 32] down, float[32] bq, float[32] beta, "
          "float[64] bu, "
          "int64[4] heads = {0, 0, 2, 16}, int64[3] merged = {0, 0, 32}, float sixteen = {16}, " +
              literal("float", "gamma", gamma) + ", " + literal("float", "up", up),
          R"(q0 = MatMul(x, wq)  q1 = Add(q0, bq)  q2 = Reshape(q1, heads)  q = Transpose<perm = [0, 2, 1, 3]>(q2)
             k0 = MatMul(x, wk)  k1 = Reshape(k0, heads)  k = Transpose<perm = [0, 2, 3, 1]>(k1)
             v0 = MatMul(x, wv)  v1 = Reshape(v0, heads)  v = Transpose<perm = [0, 2, 1, 3]>(v1)
             s0 = MatMul(q, k)  s1 = Div(s0, sixteen)  p = Softmax<axis = -1>(s1)
             c0 = MatMul(p, v)  c1 = Transpose<perm = [0, 2, 1, 3]>(c0)  c = Reshape(c1, merged)  sum = Add(c, x)
             n = LayerNormalization(sum, gamma, beta)
             h0 = MatMul(n, up)  h1 = Add(h0, bu)  h = Relu(h1)  y = MatMul(h, down))",
          opset);
    write_samples(12, [](int i) { return normal({1, 5 + i, 32}, i); });
  }

  void write_two_layers(const std::string& between = "Relu") const {
    write("float.onnx", "(float[n, 32] x) => (float[n, 32] y)", "float[32, 32] w, float[32, 32] v",
          "h = MatMul(x, w)  r = " + between + "(h)  y = MatMul(r, v)");
    write_samples(8, [](int i) { return normal({4, 32}, i); });
  }
};

}  // namespace qtune::test
