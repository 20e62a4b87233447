// Which primitives of a flow have a place in a buffer.
#pragma once

#include <optional>
#include <vector>

#include "graph/whole/agenda.h"
#include "graph/whole/flow.h"

namespace qtune::whole {

class Locations {
 public:
  explicit Locations(const Flow& flow) : stored_(flow.primitives().size()) {}

  /// The tensor fills that buffer, with its axes in that order.
  void set(Ref tensor, BufferId buffer, const Extents& order);

  /// Of a tensor that is stored, or that is a view of one which strides describe.
  std::optional<Location> find(Ref tensor) const;

  /// The same, as it would be if what the views look at were stored in its best order.
  std::optional<Location> foresee(Ref tensor) const;

  bool is_stored(Ref tensor) const { return stored_[tensor->id].has_value(); }

 private:
  std::optional<Location> follow(Ref tensor, bool foresees) const;

  std::vector<std::optional<Location>> stored_;
};

/// What a chain of views looks at.
Ref base_of(Ref tensor);

/// Whether computing the tensor at each use costs no more than reading it would. A constant vector is better
/// computed once, since an epilogue takes a vector of channels only as f32. A table stays as small as it is.
bool is_cheap(Ref tensor);

}  // namespace qtune::whole
