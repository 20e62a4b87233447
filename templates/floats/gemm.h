// The host's description of operands.inc: what the f32 GEMMs of both targets know of an operator.
#pragma once

#include <array>

#include "templates/program.h"
#include "templates/template.h"
#include "templates/tiles.h"

namespace qtune {

struct FloatGemm {
  explicit FloatGemm(const Product& operation);

  /// The product's and the knobs', with those that its class in templates/floats/ needs.
  Constants constants(const Config& config) const;

  Product product;
  Products products;
  Expr run_time_columns;
  Expr run_time_depth;
  bool has_plain_rows;  // each row's activations lie in the input as one run
};

/// An operator, in the one layout in which its f32 form has templates.
struct FloatOperator {
  const Operator* op;
  Layout layout;
};

std::array<FloatOperator, 4> float_operators();

}  // namespace qtune
