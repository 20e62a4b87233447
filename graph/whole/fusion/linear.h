// The constant factors and terms at the start of a product's formula, which cost nothing as its scales and its bias.
#pragma once

#include <optional>

#include "graph/whole/agenda.h"

namespace qtune::whole {

/// The one value that is computed from `id`.
std::optional<ValueId> sole_user(const Draft& draft, ValueId id);

/// `draft` leads from the product's output to `last`. Gives the value of it that the product computes afterwards.
ValueId take_linear_start(Job& product, Draft& draft, ValueId last, Agenda& agenda);

}  // namespace qtune::whole
