// Some nodes let values decide which elements go on: a threshold, a top-k, a non-maximum suppression. A small error
// there changes the output's length or order, and two outputs can then not be compared element by element.
//
// So the second model is given the first one's decisions. What comes after them is compared on the same elements, and
// the floats on which they rest are compared too.
#pragma once

#include "graph/graph.h"
#include "quantize/floats.h"

namespace qtune::quantize {

/// An input whose values settle the length or the order of its node's outputs, and come from the model's inputs.
struct Decision {
  NodeId node;
  std::size_t position;
};

/// In the graph's order.
std::vector<Decision> find_decisions(const Graph& graph);

/// The tensors that the decisions read.
std::vector<std::string> tensors_of(const Graph& graph, const std::vector<Decision>& decisions);

/// The last computed tensors of floats from which these are made, without repeats. A tensor of floats is its own.
std::vector<std::string> floats_before(const Graph& graph, const std::vector<std::string>& tensors);

/// A model that is told its decisions.
struct Told {
  Graph graph;
  std::vector<std::string> inputs;  // one more for each decision

  /// `values` are those of another model's decisions.
  Arrays feed(std::span<const Array> values) const;
};

/// `examples` give the types of the decisions' values.
Told tell_decisions(const Graph& graph, const std::vector<Decision>& decisions, std::span<const Array> examples);

}  // namespace qtune::quantize
