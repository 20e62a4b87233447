#include "quantize/compare/saturation.h"
#include "quantize/histogram.h"
#include "quantize/smoothing_factors.h"
#include "tests/quantize/models.h"

namespace qtune::quantize {
namespace {

using test::normal;

TEST(Histogram, GivesEachMethodsThresholdInAnyOrder) {
  Array values = normal({200'000}, 0);
  floats(values)[77] = -40;
  Histogram whole;
  whole.add(floats(values));
  Histogram growing;
  std::ranges::sort(floats(values), {}, [](float value) { return std::abs(value); });
  for (std::size_t at = 0; at < 200'000; at += 1000) growing.add(floats(values).subspan(at, 1000));
  for (const Histogram& histogram : {whole, growing}) {
    EXPECT_EQ(histogram.largest(), 40);
    EXPECT_NEAR(histogram.by_percentile(99), 2.576, 0.03);
    EXPECT_EQ(histogram.by_percentile(100), 40);
    EXPECT_THAT(histogram.by_entropy(), testing::AllOf(testing::Gt(3), testing::Lt(8)));
    // Rounding to t costs 200,000 (t / 128)^2 / 12, and clipping (40 - t)^2.
    EXPECT_NEAR(histogram.by_squared_error(/*asymmetric=*/false), 20, 2);
    EXPECT_EQ(histogram.squared_error(ValueGrid{0.1F}), whole.squared_error(ValueGrid{0.1F}));
  }
}

TEST(Histogram, LeavesRoomBeyondFewValuesButNotBeyondManyOrAClamp) {
  const auto grid_of = [](std::int64_t values, float bound) {
    Histogram histogram;
    for (int sample = 0; sample < 4; ++sample) {
      Array array = normal({values / 4}, sample);
      for (float& value : floats(array)) value = std::min(value, bound);
      histogram.add(floats(array));
    }
    const ValueGrid seen = histogram.grid(histogram.largest(), /*asymmetric=*/true);
    return std::pair(seen, histogram.with_room_for_unseen(seen));
  };
  const auto [seen, roomy] = grid_of(100, HUGE_VALF);
  EXPECT_THAT(roomy.highest(), testing::AllOf(testing::Gt(seen.highest() + 1), testing::Lt(5.5)));
  EXPECT_NEAR(grid_of(100, 0.5F).second.highest(), 0.5, 0.02);
  EXPECT_EQ(grid_of(200'000, HUGE_VALF).second.scale, grid_of(200'000, HUGE_VALF).first.scale);
}

TEST(Scales, AreFiniteAndAboveZeroAtAnyMagnitude) {
  for (const float size : {0.0F, 1e-45F, 1e-30F, 1.0F, 1e30F, std::numeric_limits<float>::max()}) {
    const Array values = array_of({2, 2}, std::array{size, 0.0F, -size, 0.0F});
    Histogram histogram;
    histogram.add(floats(values));
    for (const bool flag : {false, true}) {
      const Array scales = quantize_weights(values, 1, {.per_channel = flag}, {{{0, 1}}}).scales;
      std::vector<float> all(floats(scales).begin(), floats(scales).end());
      for (const float threshold : {histogram.largest(), histogram.by_entropy(), histogram.by_percentile(50),
                                    histogram.by_squared_error(flag)}) {
        all.push_back(histogram.grid(threshold, flag).scale);
      }
      for (const float scale : all) EXPECT_TRUE(std::isnormal(scale) && scale > 0) << size;
    }
  }
}

TEST(Saturation, IsWhatTheInstructionLosesAndNothingForSafeWeights) {
  std::mt19937 random(0);
  for (std::uint32_t seed = 0; seed < 30; ++seed) {
    const std::int64_t m = 1 + seed % 3;
    const std::int64_t k = 2 + seed;
    const std::int64_t n = 1 + seed % 7;
    Array a{Element::u8, {m, k}};
    while (std::ssize(a.bytes) < m * k) a.bytes += static_cast<char>(random() | 0x80);
    const Quantized activation = quantized_of(a, {}, {}, 0);
    for (const auto& [rule, headroom] : std::vector<std::pair<WeightRule, Headroom>>{
             {{}, {}}, {{.reduce_range = true}, {}}, {{}, {pairs_of_matrices({k, n})}}}) {
      const Quantized weights =
          quantized_of(quantize_weights(normal({k, n}, seed), 1, rule, headroom).integers, {}, {}, 0);
      double expected = 0;
      for (std::int64_t out = 0; out < m * n; ++out) {
        const auto product = [&](std::int64_t i) {
          return floats(activation.integers)[out / n * k + i] * floats(weights.integers)[i * n + out % n];
        };
        double lost = 0;
        for (std::int64_t i = 0; i + 1 < k; i += 2)
          lost += product(i) + product(i + 1) - std::clamp(product(i) + product(i + 1), -32768.0F, 32767.0F);
        expected += lost * lost;
      }
      const Saturation saturation(weights, WeightAxes("MatMul", {}, {k, n}));
      EXPECT_DOUBLE_EQ(saturation.energy_with(activation, -1), expected);
      if (rule.reduce_range || !headroom.pairs.empty()) {
        EXPECT_EQ(saturation.unsafe_share(), 0);
      }
    }
  }
}

/// Small but for a few, as after a GELU. Channel 7 is 3 times the others.
Array heavy_tailed(std::int64_t rows, int seed) {
  Array values = normal({rows, 512}, seed);
  Channels(values.shape, -1).each([all = floats(values)](std::int64_t at, std::int64_t c) {
    all[at] = std::max(all[at] - 2, all[at] / 30) * (c == 7 ? 3.0F : 1.0F);
  });
  return values;
}

TEST(Smoothing, LeavesHeavyTailsRoomForValuesThatCalibrationDidNotSee) {
  const Array weights = normal({512, 64}, 0);
  const Array unseen = heavy_tailed(2048, 1);
  for (int seed = 1; seed <= 5; ++seed) {
    ChannelStatistics statistics;
    for (int sample = 0; sample < 64; ++sample) statistics.add(heavy_tailed(8, 64 * seed + sample), -1);
    const auto error_with = [&](const std::vector<float>& factors) {
      ValueGrid grid{0};
      for (std::size_t c = 0; c < 512; ++c) grid.scale = std::max(grid.scale, statistics.peaks[c] / factors[c] / 127);
      double sum = 0;
      Channels(unseen.shape, -1).each([&, all = floats(unseen)](std::int64_t at, std::int64_t c) {
        sum += c == 7 ? 0 : std::pow(all[at] - grid.nearest(all[at] / factors[c]) * factors[c], 2);
      });
      return sum;
    };
    const Reader reader{weights, WeightAxes("MatMul", Node{}, weights.shape), /*is_compensated=*/true};
    const double error = error_with(best_smoothing({{statistics, {reader}}}, {}).factors);
    EXPECT_LE(error, error_with(std::vector<float>(512, 1))) << seed;
    EXPECT_LT(error, 0.2 * error_with(statistics.peaks)) << seed;
  }
}

}  // namespace
}  // namespace qtune::quantize
