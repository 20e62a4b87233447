#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace qtune::quantize {

enum class Method { automatic, max, percentile, entropy, mse };

inline constexpr std::array<const char*, 5> kMethodNames{"auto", "max", "percentile", "entropy", "mse"};

struct Calibration {
  Method method = Method::automatic;
  double percentile = 99.999;
  bool asymmetric = true;  // u8 with a zero point; on x86, ONNX Runtime runs most products of s8 in floats
};

struct WeightRule {
  bool per_channel = true;
  bool reduce_range = false;  // 7 bits

  float largest() const { return reduce_range ? 64 : 127; }
};

/// What the guard measures. Metric::automatic is Metric::l2, with a tighter default bound for a classifier's scores.
enum class Metric { automatic, l2, cosine, top1, perplexity };

inline constexpr std::array<const char*, 5> kMetricNames{"auto", "l2", "cosine", "top-1", "perplexity"};

struct Demand {
  Metric metric = Metric::automatic;
  std::optional<double> max_error;  // in that metric
};

struct Options {
  std::optional<std::filesystem::path> data;
  bool dynamic = false;  // as it is anyway without data
  Calibration calibration;
  WeightRule weights;
  bool rescale = true;  // static activations by channel, and dynamic ones by row
  Demand demand;
  std::vector<std::string> excluded;
};

}  // namespace qtune::quantize
