// Random small graphs against ONNX Runtime. The seeds follow from GoogleTest's, so this tries further ones:
//
//   whole_test --gtest_filter='RandomGraphs.*' --gtest_shuffle --gtest_repeat=100
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "base/format.h"
#include "tests/whole/fixture.h"

namespace qtune::test {
namespace {

std::string listed(const Extents& numbers) {
  std::string list;
  for (const std::int64_t number : numbers) list += (list.empty() ? "" : ", ") + std::to_string(number);
  return list;
}

/// A tensor of f32.
struct Value {
  std::string name;
  Extents shape;

  std::int64_t rank() const { return std::ssize(shape); }
};

/// Each step adds a few nodes that compute one value from another. One that does not suit its input gives that back.
class GraphWriter {
 public:
  explicit GraphWriter(std::uint32_t seed) : random_(seed) {}

  ModelText write() && {
    using Step = Value (GraphWriter::*)(const Value&);
    using Self = GraphWriter;
    const std::vector<Step> steps{&Self::unary,    &Self::binary,   &Self::binary,   &Self::where,     &Self::rounded,
                                  &Self::permute,  &Self::reshape,  &Self::slice,    &Self::concat,    &Self::pad,
                                  &Self::gather,   &Self::expand,   &Self::reduce,   &Self::normalize, &Self::dense,
                                  &Self::siblings, &Self::convolve, &Self::convolve, &Self::pool,      &Self::resize,
                                  &Self::attend,   &Self::dynamic};
    Extents shape(one_in(2) ? 4 : between(1, 4));
    for (std::int64_t& extent : shape) extent = pick<int>({1, 2, 3, 4, 4, 6, 8});
    values_.push_back(input(shape));
    for (std::int64_t left = between(2, 12); left > 0; --left) {
      const Value result = (this->*pick(steps))(one_in(4) ? pick(values_) : Value(values_.back()));
      if (elements_of(result.shape) <= kMostElements && result.rank() > 0) values_.push_back(result);
    }
    for (const Value& value : values_) {
      if (&value == &values_.back() || one_in(6))
        text_.nodes += text::format("y{} = Identity({})\n", ++names_, value.name);
    }
    return text_;
  }

 private:
  static constexpr std::int64_t kMostElements = 4000;

  // The standard fixes a generator's bits, and not what a distribution makes of them. C++ does not fix the order of a
  // call's arguments either, so another compiler may write other graphs.
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(random_() % (most - least + 1));
  }
  bool one_in(int count) { return between(1, count) == 1; }
  std::int64_t axis_of(const Value& x) { return between(0, x.rank() - 1); }

  template <class Choice>
  Choice pick(const std::vector<Choice>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }
  std::string word(const std::vector<std::string>& choices) { return pick(choices); }

  std::string declare(std::string& list, std::string_view type, const Extents& shape, const std::string& suffix = "") {
    const std::string name = text::format("c{}{}", ++names_, suffix);
    const std::string axes = shape.empty() ? "" : "[" + listed(shape) + "]";
    list += text::format("{}{}{} {}", list.empty() ? "" : ", ", type, axes, name);
    return name;
  }
  Value input(const Extents& shape) { return {declare(text_.inputs, "float", shape), shape}; }
  std::string reals(const Extents& shape) { return declare(text_.constants, "float", shape); }
  std::string constant(std::string_view type, const Extents& shape, const std::string& elements) {
    std::string name = declare(text_.constants, type, shape);
    text_.constants += " = {" + elements + "}";
    return name;
  }
  std::string integers(const Extents& values) { return constant("int64", {std::ssize(values)}, listed(values)); }

  Value node(const std::string& op, const std::vector<std::string>& inputs, Extents shape) {
    std::string list;
    for (const std::string& name : inputs) list += (list.empty() ? "" : ", ") + name;
    const std::string name = text::format("t{}", ++names_);
    text_.nodes += text::format("{} = {}({})\n", name, op, list);
    return {name, std::move(shape)};
  }

  /// A tensor that broadcasts to x: an earlier value, a constant or an input.
  std::string partner(const Value& x) {
    const auto fits = [](std::int64_t own, std::int64_t wanted) { return own == wanted || own == 1; };
    std::vector<std::string> earlier;
    for (const Value& value : values_) {
      if (value.name != x.name && std::ranges::equal(value.shape, x.shape, fits)) earlier.push_back(value.name);
    }
    if (!earlier.empty() && !one_in(3)) return pick(earlier);
    Extents shape(x.shape.begin() + between(0, x.rank()), x.shape.end());
    for (std::int64_t& extent : shape) extent = one_in(3) ? 1 : extent;
    return one_in(3) ? input(shape).name : reals(shape);
  }

  Value unary(const Value& x) {
    const std::string op = word({"Relu", "Relu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "LeakyRelu", "Neg", "Abs"});
    return node(op, {x.name}, x.shape);
  }

  Value binary(const Value& x) {
    std::vector inputs{x.name, partner(x)};
    if (one_in(2)) std::swap(inputs[0], inputs[1]);
    return node(word({"Add", "Add", "Mul", "Sub", "Max"}), inputs, x.shape);
  }

  Value where(const Value& x) {
    const std::string condition = declare(text_.inputs, "bool", {x.shape.begin() + axis_of(x), x.shape.end()});
    return node("Where", {condition, x.name, partner(x)}, x.shape);
  }

  /// Scales are unrelated to each other, so that no value falls midway between two steps.
  Value rounded(const Value& x) {
    const std::string scale = constant("float", {}, text::format("0.0{}", between(100'000, 399'999)));
    const std::string zero = word({"s0", "s0", "s5", "u120"});
    return node("DequantizeLinear", {node("QuantizeLinear", {x.name, scale, zero}, {}).name, scale, zero}, x.shape);
  }
  Value perhaps_rounded(const Value& x, bool is_quantized) { return is_quantized ? rounded(x) : x; }

  Value transpose(const Value& x, const Extents& permutation) {
    Extents shape;
    for (const std::int64_t axis : permutation) shape.push_back(x.shape[axis]);
    return node(text::format("Transpose<perm = [{}]>", listed(permutation)), {x.name}, shape);
  }

  Value permute(const Value& x) {
    Extents permutation(x.rank());
    std::iota(permutation.begin(), permutation.end(), 0);
    for (std::int64_t& axis : permutation) std::swap(axis, permutation[axis_of(x)]);
    return transpose(x, permutation);
  }

  Value reshape(const Value& x) {
    Extents shape(between(1, 4), 1);
    std::int64_t left = elements_of(x.shape);
    for (std::int64_t factor = 2; left > 1; ++factor) {
      for (; left % factor == 0; left /= factor) shape[between(0, std::ssize(shape) - 1)] *= factor;
    }
    return node("Reshape", {x.name, integers(shape)}, shape);
  }

  Value slice(const Value& x) {
    const std::int64_t axis = axis_of(x);
    const std::int64_t step = pick<int>({1, 1, 1, 2, -1});
    const std::int64_t start = between(0, x.shape[axis] - 1);
    Extents shape = x.shape;
    shape[axis] = between(1, step < 0 ? start + 1 : (x.shape[axis] - 1 - start) / step + 1);
    const std::int64_t end = start + shape[axis] * step;
    return node("Slice",
                {x.name, integers({start}), integers({end < 0 ? -9999 : end}), integers({axis}), integers({step})},
                shape);
  }

  Value concat(const Value& x) {
    const std::int64_t axis = axis_of(x);
    Extents shape = x.shape;
    std::vector inputs{x.name};
    for (const Value& value : {pick(values_), pick(values_), unary(x)}) {
      Extents others = value.shape;
      if (axis < value.rank()) others[axis] = x.shape[axis];
      if (others != x.shape) continue;
      inputs.push_back(value.name);
      shape[axis] += value.shape[axis];
    }
    return node(text::format("Concat<axis = {}>", axis), inputs, shape);
  }

  Value pad(const Value& x) {
    Extents pads(2 * x.rank());
    Extents shape = x.shape;
    for (std::int64_t i = 0; i < std::ssize(pads); ++i) {
      if (one_in(3)) pads[i] = between(0, std::min<std::int64_t>(2, x.shape[i % x.rank()] - 1));
      shape[i % x.rank()] += pads[i];
    }
    return node(text::format(R"(Pad<mode = "{}">)", word({"constant", "constant", "edge", "reflect"})),
                {x.name, integers(pads)}, shape);
  }

  Value gather(const Value& x) {
    const std::int64_t axis = axis_of(x);
    Extents indices(between(1, 4));
    for (std::int64_t& index : indices) index = between(-x.shape[axis], x.shape[axis] - 1);
    Extents shape = x.shape;
    shape[axis] = std::ssize(indices);
    const bool is_given = x.shape[axis] >= 4 && one_in(2);
    return node(text::format("Gather<axis = {}>", axis),
                {x.name, is_given ? declare(text_.inputs, "int64", {shape[axis]}) : integers(indices)}, shape);
  }

  Value expand(const Value& x) {
    Extents shape = x.shape;
    std::ranges::replace(shape, 1, between(2, 3));
    if (x.rank() < 5) shape.insert(shape.begin(), between(1, 2));
    return node("Expand", {x.name, integers(shape)}, shape);
  }

  Value reduce(const Value& x) {
    if (one_in(6)) return node("CumSum", {x.name, constant("int64", {}, listed({axis_of(x)}))}, x.shape);
    Extents axes{axis_of(x), axis_of(x)};
    if (axes[0] == axes[1] || one_in(2)) axes.pop_back();
    Extents shape = x.shape;
    for (const std::int64_t axis : axes) shape[axis] = 1;
    const Value reduced = node(word({"ReduceMean", "ReduceMax", "ReduceL2"}), {x.name, integers(axes)}, shape);
    return one_in(2) ? reduced : node("Add", {x.name, reduced.name}, x.shape);
  }

  Value normalize(const Value& x) {
    const std::int64_t axis = one_in(2) ? x.rank() - 1 : axis_of(x);
    if (one_in(2)) return node(text::format("{}<axis = {}>", word({"Softmax", "LogSoftmax"}), axis), {x.name}, x.shape);
    const Extents row(x.shape.begin() + axis, x.shape.end());
    return node(text::format("LayerNormalization<axis = {}, epsilon = 0.1>", axis), {x.name, reals(row), reals(row)},
                x.shape);
  }

  std::string weights(const Extents& shape, std::int64_t axis, bool is_quantized) {
    if (!is_quantized) return reals(shape);
    const std::string scale = declare(text_.constants, "float", one_in(2) ? Extents{shape[axis]} : Extents(), "scale");
    return node(text::format("DequantizeLinear<axis = {}>", axis), {declare(text_.constants, "int8", shape), scale}, {})
        .name;
  }

  /// What often follows a product.
  Value epilogue(Value x, bool is_quantized) {
    if (one_in(2)) x = binary(x);
    if (one_in(2)) x = unary(x);
    return perhaps_rounded(x, is_quantized && one_in(2));
  }

  Value project(const Value& x, std::int64_t columns, bool is_quantized) {
    Extents shape = x.shape;
    shape.back() = columns;
    const Value product = node("MatMul", {x.name, weights({x.shape.back(), columns}, 1, is_quantized)}, shape);
    return epilogue(one_in(2) ? node("Add", {product.name, reals({columns})}, shape) : product, is_quantized);
  }

  Value dense(const Value& x) {
    const bool is_quantized = one_in(2);
    return project(perhaps_rounded(x, is_quantized), one_in(2) ? x.shape.back() : between(1, 8), is_quantized);
  }

  Value siblings(const Value& x) {
    const bool is_quantized = one_in(2);
    const Value shared = perhaps_rounded(x, is_quantized);
    const std::int64_t columns = pick<int>({3, 4, 16});
    const Value first = project(shared, columns, is_quantized);
    return node("Mul", {first.name, project(shared, columns, is_quantized).name}, first.shape);
  }

  Value dynamic(const Value& x) {
    if (x.rank() < 2) return x;
    Extents shape = x.shape;
    shape.back() = between(1, 8);
    const std::string name = text::format("t{}", ++names_);
    text_.nodes += text::format("{0}, {0}s, {0}z = DynamicQuantizeLinear({1})\n", name, x.name);
    const std::string w = declare(text_.constants, "int8", {x.shape.back(), shape.back()});
    const Value sums = node("Cast<to = 1>", {node("MatMulInteger", {name, w, name + "z"}, {}).name}, shape);
    const Value scale = node("Mul", {name + "s", "fine"}, {});
    return epilogue(node("Mul", {sums.name, scale.name}, shape), /*is_quantized=*/false);
  }

  /// Attributes for windows, and the shape that they give.
  std::string windows(Extents& shape, std::int64_t taps) {
    const std::int64_t stride = between(1, 2);
    const std::int64_t padding = std::min(shape[2], shape[3]) < taps ? taps / 2 : between(0, taps / 2);
    for (const int axis : {2, 3}) shape[axis] = (shape[axis] + 2 * padding - taps) / stride + 1;
    return text::format("kernel_shape = [{0}, {0}], strides = [{1}, {1}], pads = [{2}, {2}, {2}, {2}]", taps, stride,
                        padding);
  }

  Value convolve(const Value& x) {
    if (x.rank() != 4) return x;
    const bool is_quantized = one_in(2);
    const std::int64_t groups = one_in(3) ? x.shape[1] : 1;
    const std::int64_t taps = pick<int>({1, 3});
    Extents shape = x.shape;
    if (groups == 1 && one_in(2)) shape[1] = between(1, 8);
    std::vector inputs{perhaps_rounded(x, is_quantized).name,
                       weights({shape[1], x.shape[1] / groups, taps, taps}, 0, is_quantized)};
    if (one_in(2)) inputs.push_back(reals({shape[1]}));
    const std::string op = text::format("Conv<group = {}, {}>", groups, windows(shape, taps));
    return epilogue(node(op, inputs, shape), is_quantized);
  }

  Value pool(const Value& x) {
    if (x.rank() != 4) return x;
    if (one_in(3)) return node(word({"GlobalAveragePool", "GlobalMaxPool"}), {x.name}, {x.shape[0], x.shape[1], 1, 1});
    Extents shape = x.shape;
    const std::string op = text::format("{}<{}>", word({"MaxPool", "AveragePool"}), windows(shape, between(2, 3)));
    const bool is_quantized = one_in(2);
    return perhaps_rounded(node(op, {perhaps_rounded(x, is_quantized).name}, shape), is_quantized);
  }

  Value resize(const Value& x) {
    if (x.rank() != 4) return x;
    Extents shape{x.shape[0], x.shape[1], 2 * x.shape[2], 2 * x.shape[3]};
    if (shape[1] % 4 == 0 && one_in(2)) {
      shape[1] /= 4;
      return node(text::format(R"(DepthToSpace<blocksize = 2, mode = "{}">)", word({"DCR", "CRD"})), {x.name}, shape);
    }
    return node(text::format(R"(Resize<mode = "{}">)", word({"nearest", "linear"})),
                {x.name, R"("")", R"("")", integers(shape)}, shape);
  }

  Value attend(const Value& x) {
    if (x.rank() < 2) return x;
    const bool is_quantized = one_in(2);
    const auto operand = [&](const Value& value) { return perhaps_rounded(value, is_quantized).name; };
    Extents swapped(x.rank());
    std::iota(swapped.begin(), swapped.end(), 0);
    std::swap(swapped.end()[-2], swapped.back());
    Extents square = x.shape;
    square.back() = square.end()[-2];
    const Value bounded = node("Tanh", {x.name}, x.shape);
    Value scores = node("MatMul", {operand(bounded), operand(transpose(unary(bounded), swapped))}, square);
    if (one_in(2)) scores = node("Mul", {scores.name, "half"}, square);
    if (one_in(2)) scores = one_in(3) ? where(scores) : binary(scores);
    const Value result = node("MatMul", {operand(node("Softmax", {scores.name}, square)), operand(x)}, x.shape);
    return x.rank() == 4 && one_in(2) ? transpose(result, {0, 2, 1, 3}) : result;
  }

  std::mt19937 random_;
  ModelText text_;
  std::vector<Value> values_;
  int names_ = 0;
};

TEST(RandomGraphs, AgreeWithOnnxRuntime) {
  constexpr std::uint32_t kGraphs = 200;
  const std::uint32_t first = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() * kGraphs : 0;
  for (std::uint32_t seed = first; seed < first + kGraphs; ++seed) {
    const ModelText text = GraphWriter(seed).write();
    SCOPED_TRACE(text::format("seed {}\n({}) <{}>\n{}", seed, text.inputs, text.constants, text.nodes));
    const TextModel model(text);
    try {
      const whole::Lowered lowered = model.lower();
      expect_calls_agree(model, lowered, run_references(lowered.recipe, model.inputs));
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

}  // namespace
}  // namespace qtune::test
