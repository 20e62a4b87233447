#pragma once

#include "quantize/guard/reference.h"

namespace qtune::quantize {

/// For a user who has no samples: a reference on one sample of random floats and of integers that are 1. That can show
/// whether a rewriting kept the model's function, and says nothing of int8. None if the model does not run on it.
std::optional<Reference> reference_on_made_up_inputs(const Model& model, const Context& context);

}  // namespace qtune::quantize
