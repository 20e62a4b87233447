// Where factors for an activation's channels can go, so that they cost no node.
#pragma once

#include "quantize/sites.h"

namespace qtune::quantize {

/// The constants that, divided by a factor for each position along a tensor's last axis, divide the tensor and nothing
/// else. None if there are no such, or if more than `readers` nodes read it.
std::vector<NodeInput> constants_before(const Graph& graph, const std::string& tensor, std::size_t readers,
                                        std::size_t channels, bool into_weights);

/// Images whose channels can only be rescaled together, as sums, Relus and pools join them: a stage of a ResNet, say.
struct Stream {
  std::set<std::string> tensors;
  std::vector<NodeInput> constants;  // the filters and biases of all that write it
  std::vector<NodeId> exits;         // global pools, after which a Mul that undoes the factors costs next to nothing
  std::size_t rank = 0;
};

/// None unless convolutions write all of it, and only global pools and convolutions among the sites read it.
std::optional<Stream> stream_of(const Survey& survey, const std::string& tensor, std::size_t channels);

}  // namespace qtune::quantize
