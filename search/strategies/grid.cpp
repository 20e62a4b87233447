// Every config in the space's own order.
#include "search/strategies/traversal.h"

namespace qtune {
namespace {

class GridOrder final : public Traversal {
 public:
  using Traversal::Traversal;

 private:
  std::uint64_t index_at(std::uint64_t step, std::uint64_t /*combinations*/) override { return step; }
};

}  // namespace

std::unique_ptr<Strategy> make_grid(Space space, std::uint64_t /*seed*/, Hints&& /*hints*/) {
  return std::make_unique<GridOrder>(std::move(space));
}

}  // namespace qtune
