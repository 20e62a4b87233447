// An output as rows of scores or features. They lie along its last axis, or the second of an image's four.
#pragma once

#include "quantize/floats.h"

namespace qtune::quantize {

/// The positions in the whole array of a row's two largest values.
struct Rivals {
  std::size_t best;
  std::size_t second;
};

/// For each row. None if rows have one value each.
std::vector<Rivals> rivals_of(const Array& scores);

/// The place of each row's largest value within the row. None likewise.
std::vector<std::int64_t> classes_of(const Array& scores);

// Each of these gives a number for each row of two arrays of one shape.

/// One minus the cosine. Masks are left out.
std::vector<double> cosine_distances(const Array& expected, const Array& actual);

/// Kullback and Leibler's, in nats. Rows are logits, or probabilities.
std::vector<double> divergences(const Array& expected, const Array& actual);

}  // namespace qtune::quantize
