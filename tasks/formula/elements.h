// What an operator needs to take a formula of elements: its operands, values to check on, and its reference.
// An empty text stands for the formula `x`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/formula/formula.h"
#include "tasks/operand.h"
#include "tasks/operands.h"
#include "tasks/random.h"

namespace qtune::formula {

/// As parse(), but it refuses the formula of a map. Elements are s8, u8 or f32.
Formula parse_of_elements(std::string_view text);

/// Whether the formula reads that tensor as a vector of channels, and not by elements.
bool is_channel_vector(const Formula& formula, int position);

/// x0, x1, ... and then c0, c1, .... A tensor of elements has `shape`, and takes strides.
std::vector<Operand> element_operands(const Formula& formula, const RunsOf<Expr>& shape, const Expr& channels);

struct ElementCounts {
  std::int64_t elements = 1;  // in each tensor of elements
  std::int64_t channels = 1;
  float typical = 1;  // the size of `x`
};

/// Sets the formula's operands, with scalars under which its results differ much from each other.
void draw_element_operands(const Formula& formula, const ElementCounts& counts, Random& random, Pattern pattern,
                           Operands& operands);

/// The reference. Several threads may call one at a time.
class ElementFunction {
 public:
  /// The operands must outlive it.
  ElementFunction(Formula formula, const Operands& operands);

  /// `element` is the position in each tensor of elements, which has no gaps.
  float operator()(float x, std::int64_t element, std::int64_t channel) const;

 private:
  Formula formula_;
  std::vector<float> scalars_;
  std::vector<const std::uint8_t*> tensors_;
};

/// What a random formula may read, besides `x` and scalars.
struct Readable {
  int most_tensors = 2;
  bool channels = true;
  bool bytes = true;  // elements of s8 and u8
};

/// The canonical text of a small formula of elements, for a selftest.
std::string random_formula_of_elements(Random& random, const Readable& readable = {});

}  // namespace qtune::formula
