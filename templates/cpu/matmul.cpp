// The host's description of matmul.inc.
#include "templates/cpu/gemm/core.h"

namespace qtune::cpu {
namespace {

constexpr std::string_view kKernel = "templates/cpu/matmul.inc";
constexpr int kUnitDepth = 64;

/// What suits the longest unrolled loop, whatever K is.
int step_multiple(const Machine& machine) { return machine.amx ? kAmxRows : 4; }

PanelGemm describe(const Product& product, const Machine& machine) {
  const Products products = matmul_products(product);
  const bool is_dense = product.is<Dense>();
  const std::int64_t steps = ceil_div(products.shape.k, machine.group);
  const std::int64_t run_steps =
      machine.amx && is_dense ? amx_run_steps(steps) : round_up(steps, step_multiple(machine));
  const bool has_plain_rows = is_dense || !std::get<BatchMatmul>(product.shape).a_transposed;
  return {.machine = machine,
          .products = products,
          .run_steps = run_steps,
          .plain_row = has_plain_rows ? products.shape.k : 0,
          .is_u8 = product.a == Type::u8,
          .run_time_depth = !is_dense,
          .run_length = is_dense ? products.shape.k : 0,
          .narrow_pairs = product.narrow_pairs};
}

Plan plan(const Product& product, const PanelTiling& tiling, Constants constants) {
  const auto* const batched = std::get_if<BatchMatmul>(&product.shape);
  const Products& products = tiling.gemm.products;
  const std::int64_t unit_steps = batched != nullptr ? kUnitDepth / tiling.machine.group : tiling.gemm.run_steps;
  // An odd number of cache lines, so that a tile's rows fall in different sets.
  const std::int64_t row_unit_bytes = (ceil_div(4 * unit_steps + 4, kCacheLine) | 1) * kCacheLine;
  const std::int64_t pack_rows = ceil_div(kPackItemBytes, 4 * tiling.gemm.run_steps);

  constants.add("kATransposed", batched != nullptr && batched->a_transposed);
  constants.add("kConstantWeights", product.constant_weights);
  constants.add("kStepMultiple", step_multiple(tiling.machine));
  constants.add("kUnitDepth", kUnitDepth);
  constants.add("kRowUnitBytes", row_unit_bytes);
  constants.add("kPanelUnitBytes", tiling.panel_bytes(unit_steps));
  constants.add("kPackRows", pack_rows);

  const Expr columns = batched != nullptr ? Expr::named("n") : tiling.shape.n;
  const Expr units = batched != nullptr ? ceil_div(Expr::named("k"), kUnitDepth) : 1;
  const Expr panels = ceil_div(columns, tiling.tile_n());
  const Expr column_blocks = ceil_div(columns, tiling.block_n * tiling.tile_n());
  return {
      .program = make_program(constants, kKernel),
      .packed_layout = tiling.packed_layout("matmul"),
      .packed_bytes = products.times(tiling.panel_bytes(unit_steps)) * panels * units,
      .workspace_bytes = products.per_row_tile(tiling.tile_m * row_unit_bytes, tiling.tile_m) * units,
      .pack = {{"qtune_pack", {products.times(1) * panels}}},
      .run = {{"qtune_pack_rows", {products.per_row_tile(1, pack_rows)}},
              {"qtune_matmul", {products.per_row_tile(1, tiling.block_rows()) * column_blocks}}},
  };
}

}  // namespace

void add_matmul(std::vector<Template>& templates) {
  for (const Operator* op : {&dense_operator(), &batch_matmul_operator()}) {
    for (const Engine* engine : kEngines) {
      if (engine == &kPairsEngine && op != &dense_operator()) continue;
      templates.push_back(gemm_template({kKernel, describe, plan}, *engine, op, Layout::rows));
    }
  }
}

}  // namespace qtune::cpu
