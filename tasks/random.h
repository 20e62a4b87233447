#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <vector>

namespace qtune {

/// The same seed gives the same values everywhere: the standard fixes mt19937_64's output, though not that of its
/// distributions, so those are made here.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t seed() { return engine_(); }
  std::int64_t below(std::int64_t count) { return static_cast<std::int64_t>(engine_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  int integer(int lowest, int highest) { return lowest + static_cast<int>(below(highest - lowest + 1)); }

  float real(float lowest, float highest) {
    return lowest + (highest - lowest) * static_cast<float>(engine_() >> 40) * 0x1p-24F;
  }

  template <class T, std::size_t kCount>
  T among(const std::array<T, kCount>& choices) {
    return choices[below(kCount)];
  }

  template <class Integer = std::uint8_t>
  std::vector<Integer> integers(std::int64_t count, int lowest, int highest) {
    std::vector<Integer> values(count);
    for (Integer& value : values) value = static_cast<Integer>(integer(lowest, highest));
    return values;
  }

  std::vector<float> reals(std::int64_t count, float lowest, float highest) {
    std::vector<float> values(count);
    for (float& value : values) value = real(lowest, highest);
    return values;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace qtune
