#include "graph/passes/match.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "graph/passes/epilogue.h"
#include "base/message.h"
#include "graph/passes/quantization.h"
#include "formats/onnx/shapes.h"

namespace qtune::importer {
namespace {

/// Throws std::invalid_argument past the limits of size.
std::variant<Match, Obstacle> match_product(const Graph& graph, const Product& product) {
  for (const Operand* operand : {&product.a, &product.w}) {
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
  const auto& geometry = std::get<Geometry>(shaped);
  validate(geometry.workload);

  auto result = match_quantization(graph, product, geometry);
  if (Match* const match = std::get_if<Match>(&result)) {
    if (is_matmul) orient_matmul(graph, product, *match);
    fold_epilogue(graph, geometry.output, *match);
  }
  return result;
}

void add_product(Graph& graph, const Product& product, Matches& matches) try {
  auto result = match_product(graph, product);
  Match* const match = std::get_if<Match>(&result);
  if (match == nullptr) return matches.rejected.push_back({product.node, std::get<Obstacle>(std::move(result))});
  for (const std::string& name :
       {match->a_scale, match->w_scale, match->bias_i32, match->bias_f32, match->residual.tensor}) {
    if (!name.empty()) graph.tensors[name].is_needed = true;
  }
  matches.found.push_back(std::move(*match));
} catch (const std::invalid_argument& error) {
  refuse("node '{}': {}", graph.nodes[product.node].name, error.what());
}

}  // namespace

Matches match_model(const Model& model, const InputShapes& shapes) {
  auto [graph, complaint] = find_shapes(model, shapes);
  Obstacle no_shapes{Cause::shapes, "its shapes are unknown, as ONNX Runtime cannot run the model: "};
  Matches matches;
  if (complaint) {
    no_shapes.reason += *complaint;
    matches.notice = "some shapes are unknown, as ONNX Runtime cannot run the model: " + *complaint;
  }

  // The products are found anew: a type that the probe found may be an obstacle. They are taken from the last, so where
  // two meet in an Add the later one folds it, and the earlier one then ends at a tensor that is needed.
  const std::vector<Product> products = find_products(graph);
  for (const Product& product : std::views::reverse(products)) {
    if (product.obstacle || !graph.knows(tensors_of(product))) {
      matches.rejected.push_back({product.node, product.obstacle.value_or(no_shapes)});
    } else {
      add_product(graph, product, matches);
    }
  }
  std::ranges::reverse(matches.found);
  std::ranges::reverse(matches.rejected);
  return matches;
}

}  // namespace qtune::importer
