// A product's weights, by the channels that each joins.
#pragma once

#include "graph/graph.h"
#include "quantize/floats.h"
#include "quantize/options.h"

namespace qtune::quantize {

/// Two weights of a filter, by their positions among all the weights that share its place along the scales' axis.
using Pair = std::pair<std::int64_t, std::int64_t>;

/// Without VNNI, x86 libraries multiply u8 by s8 with vpmaddubsw, which adds each two neighbouring products in 16 bits.
/// That cannot saturate if the two weights sum to no more than this in size.
inline constexpr float kLargestPairSum = 128;

/// Weights lie as [groups][rows][columns][taps]. Rows are output channels and columns input channels, or the reverse.
class WeightAxes {
 public:
  /// `op` is MatMul, Gemm, Conv or ConvTranspose, with the attributes of `node`.
  WeightAxes(const std::string& op, const Node& node, const Extents& shape);

  std::int64_t inputs() const { return groups_ * (rows_are_outputs_ ? columns_ : rows_); }
  std::int64_t outputs() const { return groups_ * (rows_are_outputs_ ? rows_ : columns_); }

  /// Along which scales may change.
  std::int64_t scale_axis() const { return rows_are_outputs_ ? 0 : 1; }

  /// The weights that a library may multiply as neighbours.
  std::vector<Pair> pairs() const;

  /// `visit(position, input channel, output channel)`, in order.
  template <class Visit>
  void each(const Visit& visit) const {
    std::int64_t position = 0;
    for (std::int64_t row = 0; row < groups_ * rows_; ++row) {
      const std::int64_t first = row / rows_ * columns_;
      for (std::int64_t column = first; column < first + columns_; ++column) {
        for (const std::int64_t end = position + taps_; position < end; ++position) {
          rows_are_outputs_ ? visit(position, column, row) : visit(position, row, column);
        }
      }
    }
  }

 private:
  bool rows_are_outputs_;
  std::int64_t groups_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t taps_;
};

struct QuantizedWeights {
  Array integers;  // s8, symmetric
  Array scales;    // one, or one for each position along the axis
};

/// What keeps other runtimes' integer arithmetic from overflowing.
struct Headroom {
  std::vector<Pair> pairs;          // whose integers sum to kLargestPairSum at most
  std::vector<float> least_scales;  // for each channel, or none
};

/// Of finite weights.
QuantizedWeights quantize_weights(const Array& weights, std::int64_t axis, const WeightRule& rule,
                                  const Headroom& headroom = {});

/// The pairs of a matmul's weights that lie as [K][N], or as a stack of such matrices.
std::vector<Pair> pairs_of_matrices(const Extents& shape);

}  // namespace qtune::quantize
