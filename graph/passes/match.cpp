#include "graph/passes/match.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "base/message.h"
#include "graph/passes/epilogue.h"
#include "graph/passes/quantization.h"

namespace qtune {
namespace {

/// Throws std::invalid_argument past the limits of size.
std::variant<Match, Obstacle> match_product(const Graph& graph, const ProductNode& product) {
  for (const TracedOperand* operand : {&product.a, &product.w}) {
    if (operand->data.empty()) return Obstacle{.reason = "it lacks an operand"};
    const Extents& shape = *graph[operand->input].shape;
    if (elements_of(shape) == 0) return Obstacle{Cause::shapes, "one of its operands is empty"};
    if (elements_of(shape) > kMaxTensorElements) {
      refuse("an operand is {}, past the limit of {} elements; use a smaller shape", text_of(shape),
             kMaxTensorElements);
    }
  }
  const bool is_matmul = product.kind == Kind::matmul;
  const auto shaped = is_matmul ? matmul_geometry(graph, product) : convolution_geometry(graph, product);
  if (const auto* const obstacle = std::get_if<Obstacle>(&shaped)) return *obstacle;
  const auto& geometry = std::get<ProductGeometry>(shaped);
  validate(workload_of(geometry.workload));

  auto result = match_quantization(graph, product, geometry);
  if (Match* const match = std::get_if<Match>(&result)) {
    if (is_matmul) orient_matmul(graph, product, *match);
    fold_epilogue(graph, geometry.output, *match);
  }
  return result;
}

/// Gives the product an obstacle, or else adds its match.
void try_product(Graph& graph, ProductNode& product, std::vector<Match>& found) try {
  auto result = match_product(graph, product);
  Match* const match = std::get_if<Match>(&result);
  if (match == nullptr) {
    product.obstacle = std::get<Obstacle>(std::move(result));
    return;
  }
  for (const std::string& name :
       {match->a_scale, match->w_scale, match->bias_i32, match->bias_f32, match->residual.tensor}) {
    if (!name.empty()) graph.tensors[name].is_needed = true;
  }
  found.push_back(std::move(*match));
} catch (const std::invalid_argument& error) {
  refuse("node '{}': {}", graph.nodes[product.node].label(), error.what());
}

}  // namespace

Matches match_products(Graph& graph, const std::string& why_unknown) {
  // Products are taken from the last. Where two meet in an Add, the later one then folds it, and the earlier one ends
  // at a tensor that is needed.
  Matches matches;
  std::vector<ProductNode> products = find_products(graph);
  for (ProductNode& product : std::views::reverse(products)) {
    if (!product.obstacle && !graph.knows(tensors_of(product))) {
      product.obstacle = {Cause::shapes, "its shapes are unknown, as " + why_unknown};
    }
    if (!product.obstacle) try_product(graph, product, matches.found);
    if (product.obstacle) matches.rejected.push_back(std::move(product));
  }
  std::ranges::reverse(matches.found);
  std::ranges::reverse(matches.rejected);
  return matches;
}

}  // namespace qtune
