// Writes the map that computes one tensor from those that are in memory.
//
// The writer asks for the tensor's element at the loops' indices. A view passes the question on with other indices, and
// arithmetic asks its inputs, until a tensor in memory answers with a load. Along the way:
//
//   a reduction joins the map if it runs along the last loop, once for each row
//   a tensor that others will read too is stored as well, in case they need it
//   a tensor that would be computed many times over is to be stored first, by a map of its own
#pragma once

#include <variant>
#include <vector>

#include "graph/whole/memory.h"

namespace qtune::whole {

struct WrittenMap {
  Job job;                  // without the buffers of its stores
  std::vector<Ref> stored;  // for each store. The first has the order that was asked for, and the others their best.
};

/// `uses` has, for each primitive, the number of computations that read it, directly or through cheap ones. Gives the
/// map, or a tensor that must be stored before it can be written.
std::variant<WrittenMap, Ref> write_map(Ref tensor, const Extents& order, const Agenda& agenda,
                                        const Locations& locations, const std::vector<int>& uses);

}  // namespace qtune::whole
