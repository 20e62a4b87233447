#include "search/strategies/forest.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace qtune {
namespace {

struct TreeNode {
  int column = -1;  // none in a leaf
  float value = 0;  // a leaf's mean, or the cut
  int above = 0;    // the child for points above the cut; the other follows this node
};

using Tree = std::vector<TreeNode>;

/// Draws one random cut in each column, and gives the cut that most reduces the variance, or a leaf if none does. The
/// loops go over points and then columns, since that is how the examples lie in memory.
TreeNode best_split(const Examples& examples, std::span<const int> members, std::mt19937_64& engine) {
  const std::size_t columns = examples.points.front().size();
  struct Cut {
    float low = HUGE_VALF, high = -HUGE_VALF, at = 0, count = 0, sum = 0;
  };
  std::vector<Cut> cuts(columns);
  float total = 0;
  for (const int member : members) {
    total += examples.values[member];
    for (std::size_t i = 0; Cut& cut : cuts) {
      const float x = examples.points[member][i++];
      cut.low = std::min(cut.low, x);
      cut.high = std::max(cut.high, x);
    }
  }
  const auto count = static_cast<float>(members.size());
  TreeNode best{.value = total / count};
  for (Cut& cut : cuts) {
    const float uniform = static_cast<float>(engine() >> 40) * 0x1p-24F;  // 24 random bits, in [0, 1)
    cut.at = cut.low + (cut.high - cut.low) * uniform;
  }
  for (const int member : members) {
    const float excess = examples.values[member] - best.value;
    for (std::size_t i = 0; Cut& cut : cuts) {
      const auto below = static_cast<float>(examples.points[member][i++] <= cut.at);
      cut.count += below;
      cut.sum += below * excess;
    }
  }
  float best_gain = 1e-12F;
  const std::size_t first = engine();  // ties are common among few members, and must not favour a column
  for (std::size_t i = 0; i < columns; ++i) {
    const std::size_t column = (first + i) % columns;
    const Cut& cut = cuts[column];
    const float gain = cut.count < count ? cut.sum * cut.sum / (cut.count * (count - cut.count)) : 0;
    if (gain <= best_gain * 1.001F) continue;
    best_gain = gain;
    best = {static_cast<int>(column), cut.at};
  }
  return best;
}

void grow(Tree& tree, const Examples& examples, std::span<int> members, std::mt19937_64& engine) {
  const std::size_t index = tree.size();
  const TreeNode node =
      members.size() == 1 ? TreeNode{.value = examples.values[members[0]]} : best_split(examples, members, engine);
  tree.push_back(node);
  if (node.column < 0) return;
  const auto above =
      std::ranges::partition(members, [&](int i) { return examples.points[i][node.column] <= node.value; });
  grow(tree, examples, {members.begin(), above.begin()}, engine);
  tree[index].above = static_cast<int>(tree.size());
  grow(tree, examples, above, engine);
}

float predict(const Tree& tree, Point point) {
  int index = 0;
  while (tree[index].column >= 0)
    index = point[tree[index].column] <= tree[index].value ? index + 1 : tree[index].above;
  return tree[index].value;
}

}  // namespace

Surrogate grow_forest(const Examples& examples, int trees, std::mt19937_64& engine) {
  std::vector<int> members(examples.points.size());
  std::iota(members.begin(), members.end(), 0);
  std::vector<Tree> forest(trees);
  for (Tree& tree : forest) grow(tree, examples, members, engine);
  return [forest = std::move(forest)](const std::vector<Point>& points) {
    std::vector<Estimate> estimates;
    for (const Point point : points) {
      double sum = 0;
      double squares = 0;
      for (const Tree& tree : forest) {
        const double value = predict(tree, point);
        sum += value;
        squares += value * value;
      }
      const auto count = static_cast<double>(forest.size());
      const double variance = std::max(squares / count - sum * sum / (count * count), 0.0);
      estimates.push_back({static_cast<float>(sum / count), static_cast<float>(std::sqrt(variance))});
    }
    return estimates;
  };
}

}  // namespace qtune
