// Arithmetic that the templates' descriptions share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "runtime/plan.h"
#include "search/space.h"
#include "tasks/operators/product.h"

namespace qtune {

/// Whether a tile half as long, which is still at least `smallest`, would cover `size` as well.
constexpr bool is_half_empty(std::int64_t tile, std::int64_t smallest, std::int64_t size) {
  return tile > smallest && tile >= 2 * size;
}

constexpr double ratio(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

/// The share of the tiles that cover `size` which lies inside it.
constexpr double filled(std::int64_t size, std::int64_t tile) { return ratio(size, round_up(size, tile)); }

/// A knob's largest value within all the limits, or its smallest.
inline int largest_within(const std::vector<Knob>& knobs, std::string_view name,
                          std::initializer_list<std::int64_t> limits) {
  const std::vector<int>& values = std::ranges::find(knobs, name, &Knob::name)->values;
  return *std::prev(std::upper_bound(values.begin() + 1, values.end(), std::min(limits)));
}

/// What a GEMM core is told of an operator: it is `count` matrix products of one shape.
struct Products {
  Dense shape;  // as tuned; `k` counts padding
  std::int64_t count = 1;
  Expr run_time_count = 1;
  Expr run_time_rows = Expr::named("m");

  /// `factor` for each tile of rows of each product.
  Expr per_row_tile(std::int64_t factor, std::int64_t tile) const {
    return times(factor) * ceil_div(run_time_rows, tile);
  }

  /// `factor` for each product.
  Expr times(std::int64_t factor) const { return factor * run_time_count; }
};

/// Of dense or batch_matmul.
inline Products matmul_products(const Product& product) {
  const auto* const batched = std::get_if<BatchMatmul>(&product.shape);
  if (batched == nullptr) return {gemm_of(product)};
  return {gemm_of(product), batched->batch * batched->heads, Expr::named("batch") * Expr::named("heads")};
}

/// Makes a template's function, which takes a Workload, of one that takes a Product.
auto of_product(auto function) {
  return [=](const Workload& workload, const auto&... others) { return function(product_of(workload), others...); };
}

}  // namespace qtune
