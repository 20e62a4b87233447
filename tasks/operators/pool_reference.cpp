// The definition of pool's results, as plain loops. Only the taps that lie in the image take part.
//
//   max       NaN if any tap is, and +0 is greater than -0. Without taps it is the lowest integer, or -infinity.
//   average   real = float(sum) * (a_scale / out_scale / count), where a type that has no scale has 1
//
// A sum of bytes is exact, and is of a - a_zero. A sum of floats has two levels, so that threads can share a window:
// each run (pool.h) is added up from left to right, and then the runs' sums in their order. Both start from +0.
// Without taps a sum is 0, and the count is never less than 1.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "tasks/operators/pool.h"

namespace qtune {
namespace {

/// What an output's window covers along one axis.
struct Reach {
  Reach(const Axis& axis, std::int64_t output) {
    for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
      const std::int64_t input = output * axis.stride + tap * axis.dilation - axis.pad_before;
      if (input < axis.size + axis.pad_after) ++taps_with_padding;
      if (input >= 0 && input < axis.size) taps.emplace_back(tap, input);
    }
  }

  std::vector<std::pair<std::int64_t, std::int64_t>> taps;  // those in the image, each with its input
  std::int64_t taps_with_padding = 0;
};

/// One channel's taps, run by run.
struct Window {
  /// `visit` is given a value, and whether a run begins with it.
  void for_each_tap(const auto& visit) const {
    for (const auto& [tap_y, input_y] : y.taps) {
      std::int64_t run = -1;
      for (const auto& [tap_x, input_x] : x.taps) {
        const std::int64_t index = first + (input_y * pool.x.size + input_x) * pool.channels;
        visit(static_cast<float>(element_of(pool.a, a, index)), run != tap_x / kPoolRunTaps);
        run = tap_x / kPoolRunTaps;
      }
    }
  }

  const Pooling& pool;
  const Reach& y;
  const Reach& x;
  const std::uint8_t* a;
  std::int64_t first;  // the index of the channel in the image's first pixel
};

float maximum(const Window& window) {
  float greatest = is_8bit(window.pool.a) ? static_cast<float>(lowest_of(window.pool.a)) : -HUGE_VALF;
  window.for_each_tap([&](float value, bool /*begins_run*/) {
    if (std::isnan(value) || value > greatest || (value == greatest && !std::signbit(value))) greatest = value;
  });
  return greatest;
}

float sum_of_bytes(const Window& window, int zero) {
  std::int32_t sum = 0;
  window.for_each_tap([&](float value, bool /*begins_run*/) { sum += static_cast<int>(value) - zero; });
  return static_cast<float>(sum);
}

float sum_of_floats(const Window& window) {
  float sum = 0;
  float run = 0;
  window.for_each_tap([&](float value, bool begins_run) {
    if (begins_run) sum += std::exchange(run, 0.0F);
    run += value;
  });
  return sum + run;
}

/// In units of the output's scale.
float average(const Window& window, const Operands& operands) {
  const auto& [pool, y, x, a, first] = window;
  const std::int64_t count = pool.kind == PoolKind::average ? std::ssize(y.taps) * std::ssize(x.taps)
                                                            : y.taps_with_padding * x.taps_with_padding;
  const float a_scale = is_8bit(pool.a) ? operands.scalar<float>("a_scale_value") : 1;
  const float out_scale = is_8bit(pool.out) ? operands.scalar<float>("out_scale") : 1;
  const float sum =
      is_8bit(pool.a) ? sum_of_bytes(window, operands.scalar<int>("a_zero_value")) : sum_of_floats(window);
  return sum * (a_scale / out_scale / static_cast<float>(std::max<std::int64_t>(count, 1)));
}

/// As a product's output is: ties go to even, and NaN gives the lowest integer.
std::uint8_t quantize(float real, Type type, int zero) {
  const auto lo = static_cast<float>(lowest_of(type) - zero);
  const auto hi = static_cast<float>(highest_of(type) - zero);
  return static_cast<std::uint8_t>(static_cast<int>(std::nearbyint(std::fmin(std::fmax(real, lo), hi))) + zero);
}

}  // namespace

Bytes pool_reference(const Pooling& pool, const Operands& operands) {
  const Image in = pool.input_image();
  const Image out = pool.output_image();
  const bool is_max = pool.kind == PoolKind::max;
  const int out_zero = is_8bit(pool.out) && !is_max ? operands.scalar<int>("out_zero") : 0;
  const std::uint8_t* const a = operands.bytes("a").data();
  Bytes output(pool.batch * out.elements() * bytes_of(pool.out));
  for (std::int64_t pixel = 0; pixel < pool.batch * out.pixels(); ++pixel) {
    const Reach y(pool.y, pixel / out.width % out.height);
    const Reach x(pool.x, pixel % out.width);
    for (std::int64_t channel = 0; channel < pool.channels; ++channel) {
      const Window window{pool, y, x, a, in.index_of(pixel / out.pixels(), channel, 0)};
      const float real = is_max ? maximum(window) : average(window, operands);
      const std::int64_t index = pixel * pool.channels + channel;
      if (is_8bit(pool.out)) {
        output[index] = quantize(real, pool.out, out_zero);
      } else {
        std::memcpy(&output[index * sizeof real], &real, sizeof real);
      }
    }
  }
  return output;
}

}  // namespace qtune
