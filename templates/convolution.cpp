#include "templates/convolution.h"

#include <algorithm>
#include <numeric>

namespace qtune {

Sweep::Sweep(const Convolution& conv, const Axis& axis)
    : positions(conv.outputs(axis)), most_taps(axis.taps), tap_reach(axis.dilation) {
  if (!conv.transposed) return;
  const std::int64_t common = std::gcd(axis.stride, axis.dilation);
  phases = std::min(axis.stride, positions);
  positions = ceil_div(positions, axis.stride);
  tap_step = axis.stride / common;
  most_taps = ceil_div(axis.taps, tap_step);
  tap_reach = -axis.dilation / common;
}

ConvProducts::ConvProducts(const Product& product, std::int64_t width)
    : conv(std::get<Convolution>(product.shape)), input(input_image(product)), y(conv, conv.y), x(conv, conv.x) {
  while (slabs() % 2 == 0 && std::max(slab_channels(), slab_filters()) < width) slab_groups *= 2;
}

void ConvProducts::add_to(Constants& constants) const {
  const auto add_axis = [&](std::string_view name, const Axis& axis, const Sweep& sweep) {
    constants.add_struct(name, {{"kSize", axis.size},
                                {"kOutputs", conv.outputs(axis)},
                                {"kTaps", axis.taps},
                                {"kStride", axis.stride},
                                {"kDilation", axis.dilation},
                                {"kPad", axis.pad_before},
                                {"kPhases", sweep.phases},
                                {"kPositions", sweep.positions},
                                {"kTapStep", sweep.tap_step},
                                {"kMostTaps", sweep.most_taps},
                                {"kTapReach", sweep.tap_reach}});
  };
  add_axis("Y", conv.y, y);
  add_axis("X", conv.x, x);
  constants.add("kTransposed", conv.transposed);
  constants.add("kChannels", conv.channels);
  constants.add("kInBlock", input.block);
  constants.add("kSlabs", slabs());
  constants.add("kSlabGroups", slab_groups);
  constants.add("kSlabChannels", slab_channels());
}

bool is_depthwise(const Product& product) {
  const auto* const conv = std::get_if<Convolution>(&product.shape);
  return conv != nullptr && !conv->transposed && conv->groups > 1 && conv->channels == conv->groups &&
         conv->filters == conv->groups && conv->y.taps * conv->x.taps <= 256 && conv->x.taps <= 128;
}

}  // namespace qtune
