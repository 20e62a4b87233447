// Guesses what a tensor is for, which decides how much error it can bear.
#pragma once

#include "graph/graph.h"
#include "quantize/floats.h"

namespace qtune::quantize {

enum class Purpose {
  classes,    // a classifier's scores, of which the best is the answer
  embedding,  // vectors that are compared by their directions
  values,     // all else
};

std::string_view name_of(Purpose purpose);

struct Guess {
  Purpose purpose;
  std::string reason;  // as in "its rows have a length of 1"
};

/// `example` is the tensor's value on a sample. In doubt, rows are classes, whose bound is the tighter.
Guess guess_purpose(const Graph& graph, const std::string& tensor, const Array& example);

}  // namespace qtune::quantize
