// tune infer, and its saved model at other sizes, against ONNX Runtime without fusions, on random small graphs.
//
// Every scale is a power of two and every value a short binary fraction. Float arithmetic is then exact in any order,
// so the outputs must be equal. QTUNE_TEST_GRAPHS asks for more graphs of each kind.
#include "base/parse.h"
#include "tests/deploy/onnxruntime/fixture.h"

namespace qtune::test {
namespace {

constexpr int kChannels = 8;

enum class Kind { rows, sequences, images };

/// A chain of steps, each of which keeps the shape of the tensor `last_`.
class RandomGraph {
 public:
  RandomGraph(Kind kind, int seed) : kind_(kind), random_(seed) {
    last_ = input(full_shape());
    earlier_ = last_;
    const int steps = 3 + below(4);
    const int sure_product = below(steps);
    for (int step = 0; step < steps; ++step) {
      const std::string before = last_;
      if (step == sure_product) {
        product_of_kernels();
      } else {
        any_step();
      }
      if (below(2) == 0) earlier_ = before;
    }
    nodes_ += "y = Identity(" + last_ + ")";
  }

  Text text() const { return {"(" + inputs_ + ") => (y)", constants_.substr(2), nodes_}; }

 private:
  int below(int count) { return static_cast<int>(random_() % count); }
  std::string any_of(const Words& choices) { return choices[random_() % choices.size()]; }
  std::string fresh() { return text::format("t{}", names_++); }

  std::string full_shape() const { return Words{"n, 8", "n, s, 8", "n, 8, 4, 4"}[static_cast<int>(kind_)]; }

  /// One that broadcasts to the full shape at every size. With `m`, it is the full shape that may broadcast.
  std::string broadcast_shape() {
    if (kind_ == Kind::rows) return any_of({"8", "1, 8", "n, 8", "n, 1", "1", "m, 8"});
    if (kind_ == Kind::images) return any_of({"8, 1, 1", "n, 8, 1, 1", "1, 8, 4, 4", "n, 8, 4, 4", "m, 8, 4, 4"});
    return any_of({"8", "n, 1, 8", "1, s, 8", "n, s, 1", "n, 1, 1", "n, s, 8", "m, s, 8"});
  }

  std::string input(const std::string& shape) {
    std::string name = fresh();
    inputs_ += text::format("{}float[{}] {}", inputs_.empty() ? "" : ", ", shape, name);
    return name;
  }

  std::string constant(const std::string& type, const Extents& shape, const std::function<double()>& value) {
    std::string name = fresh();
    std::string extents;
    std::string values;
    for (const std::int64_t extent : shape) extents += text::format("{}{}", extents.empty() ? "" : ", ", extent);
    for (std::int64_t i = elements_of(shape); i > 0; --i) values += text::format("{}{}", value(), i > 1 ? ", " : "");
    constants_ += text::format(", {}{} {} = {{{}}}", type, shape.empty() ? "" : "[" + extents + "]", name, values);
    return name;
  }

  std::string scales(const Extents& shape) {
    return constant("float", shape, [&] { return std::ldexp(1.0, -3 - below(3)); });
  }

  std::string integers(const std::string& type, const Extents& shape) {
    return constant(type, shape, [&] { return below(15) - 7; });
  }

  std::string node(const std::string& op, const Words& inputs) {
    std::string name = fresh();
    std::string list;
    for (const std::string& each : inputs) list += (list.empty() ? "" : ", ") + each;
    nodes_ += text::format("{} = {}({})\n", name, op, list);
    return name;
  }

  /// The integers, their scale and their zero point. That is even: ONNX Runtime's fused sums break ties after adding
  /// it.
  Words quantized(const std::string& tensor) {
    const bool is_signed = below(2) == 0;
    const std::string scale = scales({});
    const std::string zero =
        constant(is_signed ? "int8" : "uint8", {}, [&] { return (is_signed ? 0 : 120) + 2 * below(3); });
    return {node("QuantizeLinear", {tensor, scale, zero}), scale, zero};
  }

  std::string rounded(const std::string& tensor) { return node("DequantizeLinear", quantized(tensor)); }

  Extents weight_shape() const { return kind_ == Kind::images ? Extents{8, 8, 1, 1} : Extents{8, 8}; }
  std::string product_op() const { return kind_ == Kind::images ? "Conv" : "MatMul"; }
  int output_axis() const { return kind_ == Kind::images ? 0 : 1; }

  std::string weights(int axis) {
    return node(text::format("DequantizeLinear<axis = {}>", axis),
                {integers("int8", weight_shape()), scales(below(2) == 0 ? Extents{} : Extents{kChannels})});
  }

  /// A product that qtune takes, and something that might fold into it.
  void product_of_kernels() {
    const int form = below(kind_ == Kind::images ? 1 : 4);
    if (form <= 1) {
      last_ = node(product_op(), {rounded(last_), weights(output_axis())});
    } else if (form == 2 || kind_ == Kind::rows) {
      const Words a = quantized(last_);
      const std::string sums = node("MatMulInteger", {a[0], integers("int8", weight_shape()), a[2]});
      last_ =
          node("Mul", {node("Cast<to = 1>", {sums}), below(3) == 0 ? scales({kChannels}) : input(broadcast_shape())});
    } else {
      const std::string keys = rounded(below(2) == 0 ? last_ : input(any_of({"1, s, 8", "m, s, 8"})));
      const std::string scores = node("MatMul", {rounded(last_), node("Transpose<perm = [0, 2, 1]>", {keys})});
      const std::string mask = input(any_of({"n, 1, s", "1, 1, s", "s", "n, s, s", "1"}));
      last_ = node("MatMul", {rounded(node("Add", {scores, mask})), keys});
    }
    if (below(2) == 0) last_ = node("Add", {last_, below(4) == 0 ? earlier_ : input(broadcast_shape())});
  }

  /// One that is left to ONNX Runtime, between a Dequantize and a Quantize.
  void product_of_the_runtime() {
    const std::string a = rounded(last_);
    const std::string bias = node("DequantizeLinear", {integers("int32", {kChannels}), scales({})});
    const std::string in_float = constant("float", weight_shape(), [&] { return (below(511) - 255) / 1024.0; });
    const int form = below(kind_ == Kind::rows ? 5 : 3);
    if (form == 0) last_ = node(kind_ == Kind::rows ? "Gemm" : product_op(), {a, in_float});
    if (form == 1) last_ = node(product_op(), {node("Neg", {a}), weights(output_axis())});
    if (form == 2) last_ = node(product_op(), {a, weights(1 - output_axis())});
    if (form > 2) last_ = node(form == 3 ? "Gemm<alpha = 2.0>" : "Gemm<beta = 0.5>", {a, weights(1), bias});
    last_ = rounded(last_);
  }

  void clamp() {
    const auto bound = [&](double sign) { return constant("float", {}, [&] { return sign * below(4); }); };
    last_ = below(2) == 0 ? node("Relu", {last_}) : node("Clip", {last_, bound(-1), bound(1)});
  }

  void any_step() {
    constexpr const char* kWindow = "<kernel_shape = [2, 2], pads = [0, 0, 1, 1]>";
    switch (below(9)) {
      case 0: return product_of_kernels();
      case 1:
      case 2: return product_of_the_runtime();
      case 3: return clamp();
      case 4: last_ = rounded(last_); return;
      case 5: last_ = rounded(node("Softmax", {rounded(last_)})); return;
      case 6: last_ = rounded(node(any_of({"Add", "Mul"}), {rounded(last_), rounded(earlier_)})); return;
      case 7: last_ = node("Add", {last_, input(broadcast_shape())}); return;
      default:
        if (kind_ == Kind::images)
          last_ = rounded(node(any_of({"MaxPool", "AveragePool"}) + kWindow, {rounded(last_)}));
        clamp();
    }
  }

  Kind kind_;
  std::mt19937 random_;
  int names_ = 0;
  std::string inputs_;
  std::string constants_;
  std::string nodes_;
  std::string last_;
  std::string earlier_;
};

class Differential : public Infer, public testing::WithParamInterface<Kind> {
 protected:
  /// Quarters from -2 to 2.
  Arrays short_fractions(const Sizes& sizes, std::mt19937& random) const {
    Arrays arrays = inputs(sizes);
    for (auto& [name, array] : arrays) {
      for (std::size_t at = 0; at < array.bytes.size(); at += sizeof(float)) {
        const float value = static_cast<float>(random() % 17) / 4 - 2;
        std::memcpy(&array.bytes[at], &value, sizeof value);
      }
    }
    return arrays;
  }

  void expect_defined(const Array& actual, const Arrays& given) const {
    const Model model = load_model(at("model.onnx"));
    const Array expected = evaluate(model.graph, given, {{"y"}}).front();
    ASSERT_EQ(actual.shape, expected.shape);
    EXPECT_EQ(difference_of(actual, expected).differing, 0);
  }
};

TEST_P(Differential, GivesWhatOnnxDefinesAtEverySize) {
  const char* const wanted = std::getenv("QTUNE_TEST_GRAPHS");
  const std::int64_t graphs = text::parse_integer(wanted == nullptr ? "" : wanted).value_or(16);
  for (int seed = 0; seed < graphs && !HasFailure(); ++seed) {
    const Text graph = RandomGraph(GetParam(), seed).text();
    SCOPED_TRACE(text::format("seed {}: {}\n{}", seed, graph.signature, graph.nodes));
    std::mt19937 random(seed);
    write(graph);
    const Arrays first = short_fractions({{"n", 1}, {"m", 1}, {"s", seed % 2 == 0 ? 1 : kChannels}}, random);
    write_npz(at("in.npz"), first);
    if (infer({"--check", "--save", "saved.onnx"}).status != 0) break;
    expect_defined(read_npz(at("out.npz")).at("y"), first);
    for (const Sizes& sizes : {Sizes{{"n", 3}, {"m", 3}, {"s", 5}}, Sizes{{"n", kChannels}, {"m", 1}, {"s", 1}},
                               Sizes{{"n", 1}, {"m", 2}, {"s", kChannels}}}) {
      const Arrays given = short_fractions(sizes, random);
      expect_defined(run_saved(at("saved.onnx"), given).at("y"), given);
    }
  }
}

std::string name_of_kind(const testing::TestParamInfo<Kind>& kind) {
  return Words{"Rows", "Sequences", "Images"}[kind.index];
}

INSTANTIATE_TEST_SUITE_P(Graphs, Differential, testing::Values(Kind::rows, Kind::sequences, Kind::images),
                         name_of_kind);

}  // namespace
}  // namespace qtune::test
