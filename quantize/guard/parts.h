// One norm over a whole output hides the ruin of whatever is small in it: scores beside box coordinates, or logits
// beside a class that is masked with -10000. So an output is judged in parts, each of values of one size.
//
// Two things split it. In each sample, values far above all others are set apart, wherever they lie: those are masks,
// mostly. And along each axis, channels are grouped by their size over all samples. An output of one size stays whole.
#pragma once

#include <span>
#include <vector>

#include "quantize/guard/sums.h"

namespace qtune::quantize {

/// The least magnitude of the values that stand far above the rest. Infinite if none does.
float mask_level(std::span<const float> values);

/// The positions of the channels in each group, the largest channels first. None if all are in one.
std::vector<std::vector<std::size_t>> group_by_size(const std::vector<PairSums>& channels);

}  // namespace qtune::quantize
