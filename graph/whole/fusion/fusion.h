// Passes that join jobs, in the order in which they run. Each leaves the jobs that it has replaced for
// remove_dead_work().
#pragma once

#include "graph/whole/agenda.h"

namespace qtune::whole {

/// A map that is the only reader of a product, and takes its outputs one by one, becomes that product's epilogue.
/// An average or an attention takes less. This runs again once attention has been found.
void fuse_epilogues(Agenda& agenda);

/// A batch_matmul, a softmax of its rows and a second batch_matmul become one attention.
void fuse_attention(Agenda& agenda);

/// Dense products of one activation, such as Q, K and V, become one with their weights side by side.
void merge_siblings(Agenda& agenda);

/// Joins nothing, and runs when the weights are final. A product whose pairs of weights are narrow says so in its key.
void promise_narrow_pairs(Agenda& agenda);

}  // namespace qtune::whole
