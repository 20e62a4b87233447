// attention by plain loops, one query at a time. docs/design/attention.md gives the reasons for its arithmetic.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "tasks/formula/elements.h"
#include "tasks/formula/reals.h"
#include "tasks/operators/attention.h"

namespace qtune {
namespace {

constexpr float kLargest = std::numeric_limits<float>::max();
constexpr int kSumFractionBits = 41;

/// The elements of q, key or v, less their zero point. A float holds each such difference of bytes exactly.
std::vector<float> centered(const Attention& attention, const Operands& operands, const std::string& name) {
  if (attention.qkv == Type::f32) {
    const std::span<const float> reals = operands.elements<float>(name);
    return {reals.begin(), reals.end()};
  }
  const int zero = attention.has_zeros ? operands.scalar<int>(name + "_zero") : 0;
  std::vector<float> values;
  for (const std::uint8_t byte : operands.bytes(name)) {
    values.push_back(static_cast<float>(integer_of(attention.qkv, byte) - zero));
  }
  return values;
}

/// Of bytes this is exact, since 128 x 255 x 255 is less than 2^24.
float dot(const float* query, const float* key, std::int64_t depth) {
  float sum = 0;
  for (std::int64_t i = 0; i < depth; ++i) sum = std::fma(query[i], key[i], sum);
  return sum;
}

/// Turns a row's scores into weights from 0 to 1, and gives their sum. Neither the maximum nor the sum counts a NaN.
float weigh(std::vector<float>& row) {
  float greatest = -kLargest;  // not -infinity, which would make a row of -infinity NaN
  for (const float score : row) greatest = score > greatest ? score : greatest;
  std::uint64_t sum = 0;
  for (float& each : row) {
    each = math::exp_of_nonpositive(each - greatest);
    if (!std::isnan(each)) sum += std::llrint(std::ldexp(each, kSumFractionBits));
  }
  return std::ldexp(static_cast<float>(sum), -kSumFractionBits);
}

class Reference {
 public:
  Reference(const Attention& attention, const Operands& operands)
      : attention_(attention),
        operands_(operands),
        q_(centered(attention, operands, "q")),
        key_(centered(attention, operands, "key")),
        v_(centered(attention, operands, "v")),
        formula_(formula::parse_of_elements(attention.formula), operands),
        out_scale_(is_8bit(attention.out) ? operands.scalar<float>("out_scale") : 1) {}

  /// One row of the output, in units of its scale. `matrix` counts along the heads first.
  std::vector<float> attend(std::int64_t matrix, std::int64_t query) const {
    std::vector<float> weights = scores(matrix, query);
    const float sum = weigh(weights);
    const float* const values = &v_[matrix * attention_.n * attention_.depth];
    const bool has_bytes = is_8bit(attention_.qkv);
    std::vector<float> reals = has_bytes ? mix_bytes(weights, sum, values) : mix_reals(weights, values);
    float multiplier = sum == 0 ? 0 : 1 / (sum * out_scale_);
    if (has_bytes) multiplier = operands_.scalar<float>("pv_scale") / out_scale_;
    for (std::int64_t column = 0; column < attention_.depth; ++column) {
      const std::int64_t channel = matrix % attention_.heads * attention_.depth + column;
      const float factor = attention_.has_factors ? operands_.elements<float>("out_factors")[channel] : 1;
      reals[column] = std::fma(reals[column], multiplier * factor, 0.0F);
    }
    return reals;
  }

 private:
  std::vector<float> scores(std::int64_t matrix, std::int64_t query) const {
    const std::int64_t depth = attention_.depth;
    const Runs mask = mask_shape(attention_);
    const std::int64_t mask_matrix = matrix / attention_.heads * mask.heads + matrix % mask.heads;
    const std::int64_t mask_row = (mask_matrix * mask.rows + query % mask.rows) * mask.length;
    const auto scale = operands_.scalar<float>("scale");
    std::vector<float> row(attention_.n);
    for (std::int64_t key = 0; key < attention_.n; ++key) {
      const float sum =
          dot(&q_[(matrix * attention_.m + query) * depth], &key_[(matrix * attention_.n + key) * depth], depth);
      row[key] = formula_(sum * scale, mask_row + key, /*channel=*/0);
    }
    return row;
  }

  /// A probability is never negative, so the quantized one less its zero point is a count of steps from 0 up.
  std::vector<float> mix_bytes(const std::vector<float>& weights, float sum, const float* values) const {
    const float reciprocal = 1 / (sum * operands_.scalar<float>("p_scale"));
    const double steps_per_weight = std::fmin(std::fmax(reciprocal, 0.0F), kLargest);
    const double most_steps = highest_of(attention_.p) - operands_.scalar<int>("p_zero");
    std::vector<std::uint32_t> sums(attention_.depth);
    for (const float weight : weights) {
      // A double holds the product exactly, so it is rounded only once.
      const double steps = std::isnan(weight) ? 0 : std::min(std::nearbyint(weight * steps_per_weight), most_steps);
      for (std::uint32_t& each : sums) each += static_cast<int>(steps) * static_cast<int>(*values++);
    }
    std::vector<float> reals(attention_.depth);
    std::ranges::transform(sums, reals.begin(),
                           [](std::uint32_t each) { return static_cast<float>(static_cast<std::int32_t>(each)); });
    return reals;
  }

  std::vector<float> mix_reals(const std::vector<float>& weights, const float* values) const {
    std::vector<float> reals(attention_.depth);
    for (const float weight : weights) {
      for (float& each : reals) each = std::fma(weight, *values++, each);
    }
    return reals;
  }

  const Attention& attention_;
  const Operands& operands_;
  std::vector<float> q_;
  std::vector<float> key_;
  std::vector<float> v_;
  formula::ElementFunction formula_;
  float out_scale_;
};

/// NaN gives the lowest integer.
std::uint8_t quantize(float real, Type type, int zero) {
  const float above_lowest = std::fmax(real, static_cast<float>(lowest_of(type) - zero));
  const float clamped = std::fmin(above_lowest, static_cast<float>(highest_of(type) - zero));
  return static_cast<std::uint8_t>(static_cast<int>(std::nearbyint(clamped)) + zero);
}

}  // namespace

Bytes attention_reference(const Attention& attention, const Operands& operands) {
  const Reference reference(attention, operands);
  const std::int64_t rows = attention.batch * attention.heads * attention.m;
  const std::int64_t row_bytes = attention.depth * bytes_of(attention.out);
  Bytes output(rows * row_bytes);
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::vector<float> reals = reference.attend(row / attention.m, row % attention.m);
    if (attention.out == Type::f32) {
      std::memcpy(&output[row * row_bytes], reals.data(), row_bytes);
    } else {
      const int zero = operands.scalar<int>("out_zero");
      std::ranges::transform(reals, &output[row * row_bytes],
                             [&](float real) { return quantize(real, attention.out, zero); });
    }
  }
  return output;
}

}  // namespace qtune
