// Matmuls of two activations, and the walks by which their operands are read.
#include <algorithm>
#include <numeric>
#include <random>

#include "base/format.h"
#include "formats/onnx/load.h"
#include "formats/onnx/shapes.h"
#include "tests/graph/fixture.h"

namespace qtune {
namespace {

using testing::ElementsAre;
using testing::Optional;

class Batched : public ModelTest {
 protected:
  static ModelText product(const std::string& a, const std::string& b) {
    return {.inputs = text::format("uint8[{}] a, int8[{}] stored", a, b),
            .nodes = "b = Abs(stored) y = MatMulInteger(a, b)"};
  }
};

std::string listed(const Extents& values) {
  std::string text = text_of(values);
  std::ranges::replace(text, 'x', ',');
  return text;
}

TEST_F(Batched, RanksAndBroadcasts) {
  const std::vector<std::array<std::string, 3>> cases{
      {"4, 8", "8, 5", "m=4,n=5,k=8"},
      {"4, 8", "8", "m=4,n=1,k=8"},
      {"8", "3, 8, 5", "batch=3,m=1,n=5,k=8,a_broadcast=batch"},
      {"3, 4, 8", "3, 8, 5", "batch=3,m=4,n=5,k=8"},
      {"3, 4, 8", "8, 5", "batch=3,m=4,n=5,k=8,w_broadcast=batch"},
      {"1, 3, 4, 8", "1, 3, 8, 5", "heads=3,m=4,n=5,k=8"},
      {"2, 1, 4, 8", "3, 8, 5", "batch=2,heads=3,m=4,n=5,k=8,a_broadcast=heads,w_broadcast=batch"},
      {"4, 8", "2, 3, 8, 5", "batch=2,heads=3,m=4,n=5,k=8,a_broadcast=both"},
      {"2, 7, 3, 4, 8", "2, 7, 3, 8, 5", "batch=14,heads=3,m=4,n=5,k=8"},
      {"2, 7, 3, 4, 8", "2, 1, 1, 8, 5", "batch=2,heads=21,m=4,n=5,k=8,w_broadcast=heads"},
  };
  for (const auto& [a, b, fields] : cases) EXPECT_EQ(checked_key(product(a, b)), "batch_matmul:" + fields + ",a=u8");
  EXPECT_EQ(reason(product("2, 7, 3, 4, 8", "2, 1, 3, 8, 5")),
            "the batch axes of its operands, 2x7x3x4x8 and 2x1x3x8x5, do not merge into two");
  EXPECT_EQ(reason(product("2, 4, 8", "3, 8, 5")), "its operands, 2x4x8 and 3x8x5, do not multiply");
}

TEST_F(Batched, OneMatrixOfWeightsIsDense) {
  EXPECT_EQ(checked_key({.constants = "int8[1, 1, 32, 6] v", .nodes = "y = MatMulInteger(a, v)"}),
            "dense:m=4,n=6,k=32");
  EXPECT_EQ(checked_key({.constants = "int8[32] v", .nodes = "y = MatMulInteger(a, v)"}), "dense:m=4,n=1,k=32");
  EXPECT_EQ(checked_key({.inputs = "int8[2, 4, 32] a, float[6, 32] real",
                         .nodes = "q = QuantizeLinear(real, a_step, s0) v = Transpose(q) y = MatMulInteger(a, v)"}),
            "dense:m=8,n=6,k=32,weights=variable");
  EXPECT_EQ(checked_key({.constants = "int8[2, 32, 6] v", .nodes = "y = MatMulInteger(a, v)"}),
            "batch_matmul:batch=2,m=4,n=6,k=32,a_broadcast=batch");
}

TEST_F(Batched, ScalesMayChangeWithTheColumnAlone) {
  const auto along = [](int axis) {
    return ModelText{.inputs = "int8[6, 4, 6] a, int8[6, 6, 6] b, float[6, 4, 6] r",
                     .nodes = text::format("x = DequantizeLinear(a, a_step, s5) v = DequantizeLinear<axis = {}>(b, "
                                           "ws_scale) z = MatMul(x, v) c = Add(z, bias) y = Add(c, r)",
                                           axis)};
  };
  EXPECT_EQ(checked_key(along(2)), "batch_matmul:batch=6,m=4,n=6,k=6,a_zero=tensor,out=f32,epilogue=bias_f32");
  EXPECT_EQ(reason(along(1)), "its weight's scales run along the reduction axis");
  EXPECT_EQ(reason(along(0)), "its weight's scales run along a batch axis");
}

TEST_F(Batched, AttentionReadsItsHeadsInPlace) {
  const auto path =
      write({.inputs = "int8[2, 5, 24] q, int8[2, 7, 24] k", .constants = "int64[4] heads = {2, -1, 3, 8}", .nodes = R"(
    q_all = DequantizeLinear(q, a_step)
    q_split = Reshape(q_all, heads)
    queries = Transpose<perm = [0, 2, 1, 3]>(q_split)
    k_all = DequantizeLinear(k, a_step)
    k_split = Reshape(k_all, heads)
    keys = Transpose<perm = [0, 2, 3, 1]>(k_split)
    y = MatMul(queries, keys))"});
  EXPECT_THAT(counted_keys(extract_tasks(path, {})),
              ElementsAre("1 batch_matmul:batch=2,heads=3,m=5,n=7,k=8,w_layout=nk,out=f32"));
  const Match match = match_at(load_model(path).graph, {}).found.at(0);
  EXPECT_THAT(strides_of(match.a.walk, {2, 3, 5, 8}), Optional(ElementsAre(120, 8, 24, 1)));
  EXPECT_THAT(strides_of(match.w.walk, {2, 3, 7, 8}), Optional(ElementsAre(168, 8, 24, 1)));
  expect_agreement(path);
}

TEST_F(Batched, AnyTranspositionOfEitherOperand) {
  std::mt19937 generator(3);
  Extents permutation{0, 1, 2, 3};
  do {
    const Extents other = [&] {
      Extents shuffled = permutation;
      std::ranges::shuffle(shuffled, generator);
      return shuffled;
    }();
    const auto stored = [](const Extents& shape, const Extents& order) {
      Extents extents(shape.size());
      for (std::size_t i = 0; i < shape.size(); ++i) extents[order[i]] = shape[i];
      return listed(extents);
    };
    const std::string key = checked_key(
        {.inputs =
             text::format("int8[{}] a, int8[{}] b", stored({2, 3, 4, 6}, permutation), stored({2, 3, 6, 5}, other)),
         .nodes = text::format("x = DequantizeLinear(a, a_step) v = DequantizeLinear(b, a_step, s5) "
                               "p = Transpose<perm = [{}]>(x) q = Transpose<perm = [{}]>(v) y = MatMul(p, q)",
                               listed(permutation), listed(other))});
    EXPECT_EQ(key, text::format("batch_matmul:batch=2,heads=3,m=4,n=5,k=6{},w_zero=tensor{},out=f32",
                                permutation[2] == 3 ? ",a_layout=km" : "", other[2] == 3 ? ",w_layout=nk" : ""));
  } while (std::ranges::next_permutation(permutation).found);
}

/// Reshape and Transpose done on the positions themselves.
std::vector<std::int64_t> transposed(const std::vector<std::int64_t>& values, const Extents& shape,
                                     const Extents& permutation) {
  const Extents strides{shape[1] * shape[2], shape[2], 1};
  std::vector<std::int64_t> moved;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    std::int64_t rest = i;
    std::int64_t source = 0;
    for (int axis = 2; axis >= 0; rest /= shape[permutation[axis--]]) {
      source += rest % shape[permutation[axis]] * strides[permutation[axis]];
    }
    moved.push_back(values[source]);
  }
  return moved;
}

TEST(Walks, GiveWhatTheNodesWouldOrNothing) {
  std::mt19937 generator(1);
  int followed = 0;
  for (int round = 0; round < 300; ++round) {
    std::vector<std::int64_t> expected(72);
    std::iota(expected.begin(), expected.end(), 0);
    std::optional<Walk> walk = in_order(72);
    for (int step = 0; step < 4; ++step) {
      Extents shape{1, 1, 1};
      for (const int factor : {2, 2, 2, 3, 3}) shape[generator() % 3] *= factor;
      Extents permutation{0, 1, 2};
      std::ranges::shuffle(permutation, generator);
      walk = transpose(*walk, shape, permutation);
      ASSERT_TRUE(walk || step > 0);
      if (!walk) break;
      expected = transposed(expected, shape, permutation);
      ASSERT_EQ(offsets_of(*walk), expected);
      followed += step > 0 ? 1 : 0;
    }
  }
  EXPECT_GT(followed, 100);
}

}  // namespace
}  // namespace qtune
