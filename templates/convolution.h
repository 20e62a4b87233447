// The host's description of convolution.inc, which has the vocabulary.
#pragma once

#include <cstdint>

#include "templates/program.h"
#include "templates/tiles.h"

namespace qtune {

/// How kernels go along one axis.
struct Sweep {
  Sweep(const Convolution& conv, const Axis& axis);

  std::int64_t phases = 1;
  std::int64_t positions;  // in a phase
  std::int64_t tap_step = 1;
  std::int64_t most_taps;
  std::int64_t tap_reach;
};

struct ConvProducts {
  /// Groups are merged until a slab has `width` channels or filters, as far as their number allows.
  ConvProducts(const Product& product, std::int64_t width);

  std::int64_t slabs() const { return conv.groups / slab_groups; }
  std::int64_t slab_channels() const { return conv.channels / slabs(); }
  std::int64_t slab_filters() const { return conv.filters / slabs(); }
  std::int64_t count() const { return slabs() * y.phases * x.phases; }
  std::int64_t positions() const { return y.positions * x.positions; }
  std::int64_t most_taps() const { return y.most_taps * x.most_taps; }

  /// For a kernel whose rows are `depth` long.
  Products products(std::int64_t depth) const {
    return {{conv.batch * positions(), slab_filters(), depth}, count(), count(), Expr::named("batch") * positions()};
  }

  void add_to(Constants& constants) const;

  Convolution conv;
  Image input;
  Sweep y;
  Sweep x;
  std::int64_t slab_groups = 1;
};

/// What the depthwise templates take: a filter for each channel, of up to 256 taps and 128 in a row.
bool is_depthwise(const Product& product);

}  // namespace qtune
