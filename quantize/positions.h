// Positions and indices are not activations. They grow with an input's length, past any range that samples suggest, and
// each of their values counts: a rotary embedding's angles are wrong by radians if positions are rounded to 8 bits.
#pragma once

#include "quantize/sites.h"

namespace qtune::quantize {

/// The products that read positions, or whose results are the angles of a Sin or a Cos.
Sites products_of_positions(const Graph& graph);

}  // namespace qtune::quantize
