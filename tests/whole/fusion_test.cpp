// What the products and attention take in from the nodes around them.
#include <gmock/gmock.h>

#include "base/format.h"
#include "tasks/key.h"
#include "tests/whole/fixture.h"

namespace qtune::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::vector<std::string> checked_keys(const ModelText& text) {
  const TextModel model(text);
  expect_agreement(model);
  std::vector<std::string> keys;
  for (const whole::Invocation& call : model.lower().recipe.calls) keys.push_back(key_of(call.workload));
  return keys;
}

TEST(Fusion, AttentionTakesTheSmoothingAndTheQuantizationOfItsResult) {
  const ModelText text{"float[2, 3, 5, 4] q, float[2, 3, 7, 4] k, float[2, 3, 7, 4] v",
                       "float[12] factors, int64[3] merged = {0, 0, 12}",
                       R"(kt = Transpose<perm = [0, 1, 3, 2]>(k)  s = MatMul(q, kt)  p = Softmax(s)  c = MatMul(p, v)
                          back = Transpose<perm = [0, 2, 1, 3]>(c)  joined = Reshape(back, merged)
                          smooth = Mul(joined, factors)  y = QuantizeLinear(smooth, fine, s5))"};
  EXPECT_THAT(checked_keys(text),
              ElementsAre(AllOf(StartsWith("attention:"), HasSubstr("out=s8,out_factors=channel"))));
}

TEST(Fusion, SiblingsShareAScaleForEachRow) {
  ModelText text{"float[1, 2, 5, 8] x, float[1, 2, 5, 1] rows", "float[8] b",
                 "bytes, scale, zero = DynamicQuantizeLinear(x)  both = Mul(scale, fine)"};
  for (const char* name : {"q", "k", "v"}) {
    text.constants += text::format(", uint8[8, 8] {}_w", name);
    text.nodes +=
        text::format(R"( {0}_sums = MatMulInteger(bytes, {0}_w, zero, u120)  {0}_reals = Cast<to = 1>({0}_sums)
                                   {0}_scaled = Mul({0}_reals, both)  {0}_rows = Mul({0}_scaled, rows)
                                   {0} = Add({0}_rows, b) )",
                     name);
  }
  text.nodes += "kt = Transpose<perm = [0, 1, 3, 2]>(k)  s = MatMul(q, kt)  p = Softmax(s)  y = MatMul(p, v)";
  const std::vector<std::string> keys = checked_keys(text);
  EXPECT_THAT(keys, Contains(StartsWith("dense:")).Times(1));
  EXPECT_THAT(keys, Contains(AllOf(StartsWith("dense:m=10,n=24,"), HasSubstr("row_scale+bias_f32"))));
}

TEST(Fusion, AProductStoresItsActivationBeforeThatIsQuantizedDynamically) {
  const ModelText text{"float[5, 8] x", "float[8, 6] w",
                       "h = MatMul(x, w)  g = Gelu(h)  y, y_scale, y_zero = DynamicQuantizeLinear(g)"};
  EXPECT_THAT(checked_keys(text).front(), AllOf(StartsWith("dense:"), HasSubstr("gelu")));
}

TEST(Fusion, OnlyWeightsWhosePairsAreAllNarrowPromiseThat) {
  const auto keys_with = [](int last) {
    return checked_keys({"uint8[3, 4] x", text::format("int8[4, 2] w = {{127, -128, 1, 0, -9, 100, 50, {}}}", last),
                         "y = MatMulInteger(x, w)"});
  };
  EXPECT_THAT(keys_with(28), ElementsAre(HasSubstr("w_pairs=narrow")));
  EXPECT_THAT(keys_with(29), ElementsAre(Not(HasSubstr("w_pairs"))));
}

}  // namespace
}  // namespace qtune::test
