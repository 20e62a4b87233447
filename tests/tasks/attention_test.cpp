// The reference, against the textbook's attention in doubles and against rows that are worked out by hand.
#include "tasks/operators/attention.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "tasks/key.h"

namespace qtune {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

std::vector<float> real_outputs(const Workload& workload, const Operands& operands) {
  Operands result;
  result.set("out", reference(workload, operands));
  const std::span<const float> reals = result.elements<float>("out");
  return {reals.begin(), reals.end()};
}

/// One row of the output, where the formula adds x0. With 8 bits, as ONNX's nodes would give it.
std::vector<double> textbook_row(const Attention& attention, const Operands& operands, std::int64_t row) {
  const auto element = [&](const std::string& name, std::int64_t own_row, std::int64_t column) {
    const int zero = attention.has_zeros ? operands.scalar<int>(name + "_zero") : 0;
    return element_of(attention.qkv, operands.bytes(name).data(), own_row * attention.depth + column) - zero;
  };
  const std::int64_t matrix = row / attention.m;
  const std::int64_t batch = matrix / attention.heads;
  const std::array mask_rows{batch, batch * attention.m + row % attention.m, row};
  std::vector<double> weights(attention.n);
  for (std::int64_t key = 0; key < attention.n; ++key) {
    double sum = 0;
    for (int i = 0; i < attention.depth; ++i)
      sum += element("q", row, i) * element("key", matrix * attention.n + key, i);
    const float mask = operands.elements<float>("x0")[mask_rows[static_cast<int>(attention.masks)] * attention.n + key];
    weights[key] = std::exp(sum * operands.scalar<float>("scale") + mask);
  }
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<double> out(attention.depth);
  for (std::int64_t key = 0; key < attention.n; ++key) {
    double factor = weights[key] / sum;
    if (is_8bit(attention.qkv)) {
      const int zero = operands.scalar<int>("p_zero");
      const double quantized = std::clamp<double>(std::nearbyint(factor / operands.scalar<float>("p_scale")) + zero,
                                                  lowest_of(attention.p), highest_of(attention.p));
      factor = (quantized - zero) * operands.scalar<float>("pv_scale");
    }
    for (int i = 0; i < attention.depth; ++i) out[i] += factor * element("v", matrix * attention.n + key, i);
  }
  return out;
}

TEST(AttentionReference, AgreesWithTheTextbook) {
  for (const std::string fields : {"qkv=f32,p=f32", "qkv=f32,p=f32,masks=pairs", "p=s8,masks=heads", "qkv=u8",
                                   "qkv=u8,zeros=tensor,masks=pairs", "zeros=tensor"}) {
    const Workload workload =
        parse_key("attention:batch=2,heads=3,m=9,n=37,depth=20,formula=add(x;x0.f32[element])," + fields);
    const Attention attention = attention_of(workload);
    const Operands operands = make_operands(workload, 1);
    const std::vector<float> actual = real_outputs(workload, operands);
    int differing_rows = 0;
    for (std::int64_t row = 0; row < std::ssize(actual) / attention.depth; ++row) {
      const std::vector<double> expected = textbook_row(attention, operands, row);
      double worst = 0;
      for (int i = 0; i < attention.depth; ++i) {
        worst = std::max(worst, std::abs(actual[row * attention.depth + i] - expected[i]));
      }
      differing_rows += worst > 3e-6 ? 1 : 0;
      EXPECT_LT(worst, 0.01) << fields;  // a step of one probability
    }
    EXPECT_LE(differing_rows, is_8bit(attention.qkv) ? 1 : 0) << fields;
  }
}

TEST(AttentionReference, QuantizesItsOutput) {
  const std::string key = "attention:heads=2,m=20,n=30,depth=16,zeros=tensor,out=";
  const Operands operands = make_operands(parse_key(key + "u8"), 2);
  const std::vector<float> reals = real_outputs(parse_key(key + "f32"), operands);
  const Bytes bytes = reference(parse_key(key + "u8"), operands);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const double unrounded = reals[i] / operands.scalar<float>("out_scale") + operands.scalar<int>("out_zero") * 1.0;
    EXPECT_NEAR(bytes[i], std::clamp(unrounded, 0.0, 255.0), 0.5001);
  }
  EXPECT_GT(std::set(bytes.begin(), bytes.end()).size(), 100);  // or a check on such operands would show little
}

TEST(AttentionReference, MultipliesEachHeadsChannelsByTheirFactors) {
  constexpr std::size_t kHeads = 3;
  constexpr std::size_t kQueries = 4;
  constexpr std::size_t kDepth = 5;
  for (const char* types : {"zeros=tensor", "qkv=f32,p=f32"}) {
    const std::string key = std::string("attention:batch=2,heads=3,m=4,n=9,depth=5,") + types;
    const Workload with_factors = parse_key(key + ",out_factors=channel");
    const Operands operands = make_operands(with_factors, 3);
    const std::vector<float> plain = real_outputs(parse_key(key), operands);
    const std::vector<float> multiplied = real_outputs(with_factors, operands);
    for (std::size_t i = 0; i < plain.size(); ++i) {
      const std::size_t head = i / (kQueries * kDepth) % kHeads;
      const float factor = operands.elements<float>("out_factors")[head * kDepth + i % kDepth];
      EXPECT_FLOAT_EQ(multiplied[i], plain[i] * factor) << types << ", output " << i;
    }
  }
}

/// The probabilities of one query whose scores are these: its v is the identity.
std::vector<float> probabilities(Type qkv, const std::vector<float>& scores) {
  const std::int64_t n = std::ssize(scores);
  const Workload workload = workload_of(Attention{.n = n,
                                                  .depth = n,
                                                  .qkv = qkv,
                                                  .p = qkv == Type::f32 ? Type::f32 : Type::u8,
                                                  .formula = "add(x;x0.f32[element])"});
  Operands operands = make_operands(workload, 0);
  std::vector<float> identity(n * n);
  for (std::int64_t i = 0; i < n; ++i) identity[i * n + i] = 1;
  operands.set("v", identity);
  if (is_8bit(qkv)) operands.set("v", Bytes(identity.begin(), identity.end()));
  operands.set("x0", scores);
  operands.set_scalar("scale", 0.0F);
  operands.set_scalar("p_scale", 0x1p-8F);
  operands.set_scalar("p_zero", 0);
  operands.set_scalar("pv_scale", 0x1p-8F);
  return real_outputs(workload, operands);
}

TEST(AttentionReference, DefinesRowsThatAreMaskedThroughout) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  for (const Type qkv : {Type::s8, Type::f32}) {
    EXPECT_THAT(probabilities(qkv, {-kInfinity, -kInfinity}), ElementsAre(0, 0));
    EXPECT_THAT(probabilities(qkv, {kLowest, kLowest}), ElementsAre(0.5, 0.5));
    EXPECT_THAT(probabilities(qkv, {3, kLowest, -kInfinity, 3}), ElementsAre(0.5, 0, 0, 0.5));
  }
}

TEST(AttentionReference, PassesNanOnInRealsAndWeighsItNothingInBytes) {
  EXPECT_THAT(probabilities(Type::f32, {1, kNan}), ElementsAre(IsNan(), IsNan()));
  EXPECT_THAT(probabilities(Type::f32, {1, kInfinity}), ElementsAre(IsNan(), IsNan()));
  EXPECT_THAT(probabilities(Type::s8, {1, kNan, 1}), ElementsAre(0.5, 0, 0.5));
  EXPECT_THAT(probabilities(Type::s8, {1, kInfinity}), ElementsAre(0, 0));
}

// Each small weight is under half of a float's last place at 1, so a sum of floats would lose them all.
TEST(AttentionReference, SumsALongRowPrecisely) {
  constexpr int kKeys = 1 << 20;
  constexpr float kSmall = -17;
  const Workload workload = workload_of(Attention{.n = kKeys, .qkv = Type::f32, .p = Type::f32});
  std::vector<float> keys(kKeys, kSmall);
  std::vector<float> values(kKeys);
  keys[0] = 0;
  values[0] = 1;
  Operands operands;
  operands.set_scalar("q", 1.0F);
  operands.set("key", keys);
  operands.set("v", values);
  operands.set_scalar("scale", 1.0F);
  EXPECT_NEAR(real_outputs(workload, operands).at(0), 1 / (1 + (kKeys - 1) * std::exp(double{kSmall})), 1e-6);
}

// Histories are keyed by this string.
TEST(AttentionKey, SpellsEveryField) {
  const Attention attention{.batch = 2,
                            .heads = 12,
                            .m = 3,
                            .n = 4,
                            .depth = 64,
                            .qkv = Type::u8,
                            .has_zeros = true,
                            .p = Type::s8,
                            .out = Type::u8,
                            .masks = Masks::pairs,
                            .has_factors = true,
                            .formula = "add(x;x0.f32[element])"};
  const std::string key =
      "attention:batch=2,heads=12,m=3,n=4,depth=64,qkv=u8,zeros=tensor,p=s8,out=u8,masks=pairs,"
      "out_factors=channel,formula=add(x;x0.f32[element])";
  EXPECT_EQ(key_of(workload_of(attention)), key);
  EXPECT_EQ(attention_of(parse_key(key)), attention);
  EXPECT_EQ(macs(parse_key(key)), 2 * 2 * 12 * 3 * 4 * 64);
}

TEST(AttentionKey, NamesWhatIsWrong) {
  for (const auto& [fields, cause] : std::vector<std::pair<std::string, std::string>>{
           {"m=0,n=1,depth=8", "1 or more"},
           {"m=1,n=1,depth=129", "128 or less"},
           {"m=1,n=5000000,depth=8", "4194304 or less"},
           {"m=9000000000000000000,n=1,depth=8", "past the limit"},
           {"m=1,n=1,depth=8,qkv=f16", "qkv must be"},
           {"m=1,n=1,depth=8,out=s32", "out must be"},
           {"m=1,n=1,depth=8,qkv=f32", "add p=f32"},
           {"m=1,n=1,depth=8,p=f32", "set p to s8 or u8"},
           {"m=1,n=1,depth=8,qkv=f32,p=f32,zeros=tensor", "no zero points"},
           {"m=1,n=1,depth=8,formula=add(x;x0.f32[channel])", "write x0.f32[element]"},
           {"m=1,n=1,depth=8,formula=add(x;real(x0.u8[element]))", "write x0.f32[element]"},
           {"m=1,n=1,depth=8,formula=add(fma(x;x0.f32[element];x1.f32[element]);x2.f32[element])", "up to 2"},
           {"m=99999,n=99999,depth=8,masks=pairs,formula=add(x;x0.f32[element])", "a mask has"},
       }) {
    EXPECT_THAT([&] { parse_key("attention:" + fields); },
                testing::ThrowsMessage<std::invalid_argument>(HasSubstr(cause)))
        << fields;
  }
}

}  // namespace
}  // namespace qtune
