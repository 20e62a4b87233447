#include "quantize/weights.h"

#include "quantize/histogram.h"

namespace qtune::quantize {
namespace {

/// A dead channel's own scale would make its bias huge, in the units of the scales' product in which runtimes keep it.
constexpr float kLeastShareOfLargest = 0x1p-12F;

}  // namespace

WeightAxes::WeightAxes(const std::string& op, const Node& node, const Extents& shape)
    : rows_are_outputs_(op == "Conv" || (op == "Gemm" && node.attribute("transB", 0) != 0)),
      groups_(std::max<std::int64_t>(1, static_cast<std::int64_t>(node.attribute("group", 1)))),
      rows_(shape[0] / groups_),
      columns_(shape[1]),
      taps_(Channels(shape, 1).inner) {}

std::vector<Pair> WeightAxes::pairs() const {
  std::vector<Pair> pairs;
  if (!rows_are_outputs_) {
    for (const auto& [first, second] : pairs_of_matrices({groups_, rows_, 1})) {
      for (std::int64_t tap = 0; tap < taps_; ++tap) pairs.emplace_back(first * taps_ + tap, second * taps_ + tap);
    }
    return pairs;
  }
  const bool is_depthwise = groups_ > 1 && rows_ == 1 && columns_ == 1;
  if (is_depthwise) return pairs;  // those kernels widen to 32 bits first

  // A filter is read tap by tap, and channel by channel within a tap. With an odd number of channels, ONNX Runtime's
  // pairs run on from one tap into the next, while other libraries begin anew at each tap.
  const auto position = [&](std::int64_t read) { return read % columns_ * taps_ + read / columns_; };
  const std::int64_t step = columns_ % 2 == 1 && taps_ > 1 ? 1 : 2;
  for (std::int64_t read = 0; read + 1 < columns_ * taps_; read += step)
    pairs.emplace_back(position(read), position(read + 1));
  return pairs;
}

std::vector<Pair> pairs_of_matrices(const Extents& shape) {
  const Channels rows(shape, -2);
  std::vector<Pair> pairs;
  for (std::int64_t first = 0; first < rows.outer * rows.count; first += rows.count) {
    for (std::int64_t k = 0; k + 1 < rows.count; k += 2) pairs.emplace_back(first + k, first + k + 1);
  }
  return pairs;
}

QuantizedWeights quantize_weights(const Array& weights, std::int64_t axis, const WeightRule& rule,
                                  const Headroom& headroom) {
  const std::span<const float> values = floats(weights);
  const Channels channels(weights.shape, axis);
  const float top = rule.largest();
  std::vector<float> scales = headroom.least_scales;
  scales.resize(channels.count);
  channels.each([&](std::int64_t at, std::int64_t c) { scales[c] = std::max(scales[c], std::abs(values[at]) / top); });

  // A wider scale costs far less than clipping the pair would. Rounding can add 1 to the sum.
  constexpr float kRoom = kLargestPairSum - 1;
  const auto in_first_channel = [&](std::int64_t position) {
    return &values[position / channels.inner * channels.count * channels.inner + position % channels.inner];
  };
  for (const Pair& pair : headroom.pairs) {
    const float* const first = in_first_channel(pair.first);
    const float* const second = in_first_channel(pair.second);
    for (std::int64_t c = 0; c < channels.count; ++c) {
      const std::int64_t at = c * channels.inner;
      scales[c] = std::max(scales[c], std::abs(first[at] / kRoom + second[at] / kRoom));
    }
  }
  const float largest = std::ranges::max(scales);
  const float least =
      std::max(largest * (rule.per_channel ? kLeastShareOfLargest : 1), largest > 0 ? kLeastScale : 0x1p-16F);
  for (float& scale : scales) scale = std::max(scale, least);

  std::string integers(values.size(), '\0');
  char* const to = integers.data();
  channels.each([&](std::int64_t at, std::int64_t c) {
    to[at] = static_cast<char>(static_cast<int>(round_to_even(values[at] / scales[c])));
  });
  if (!rule.per_channel) scales.resize(1);
  return {{Element::s8, weights.shape, std::move(integers)},
          array_of(rule.per_channel ? Extents{channels.count} : Extents{}, scales)};
}

}  // namespace qtune::quantize
