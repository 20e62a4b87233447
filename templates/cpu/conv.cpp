// The host's description of conv.inc.
#include <numeric>

#include "templates/convolution.h"
#include "templates/cpu/gemm/core.h"

namespace qtune::cpu {
namespace {

constexpr std::string_view kKernel = "templates/cpu/conv.inc";

/// Along one axis, staged position i is the input at `first` + i * `step`.
struct Staging {
  Staging(const Convolution& conv, const Axis& axis, const Sweep& sweep) : first(-axis.pad_before) {
    const std::int64_t reach = (axis.taps - 1) * axis.dilation;
    std::int64_t last = first + (sweep.positions - 1) * axis.stride + reach;
    if (conv.transposed) {
      first = std::min<std::int64_t>(0, (axis.pad_before - reach) / axis.stride);
      last = sweep.positions - 1 + ceil_div(axis.pad_before, axis.stride);
    } else {
      step = std::gcd(axis.stride, axis.taps == 1 ? 0 : axis.dilation);
    }
    size = (last - first) / step + 1;
    begin = std::min(size, ceil_div(-first, step));
    end = std::min(size, ceil_div(axis.size - first, step));
  }

  void add_to(Constants& constants, std::string_view name) const {
    constants.add_struct(name, {{"kFirst", first}, {"kStep", step}, {"kSize", size}, {"kBegin", begin}, {"kEnd", end}});
  }

  std::int64_t first;
  std::int64_t step = 1;
  std::int64_t size;
  std::int64_t begin, end;  // what lies inside the image
};

struct DirectGemm : ConvProducts {
  DirectGemm(const Product& product, const Machine& machine)
      : ConvProducts(product, machine.lanes),
        staged_y(conv, conv.y, y),
        staged_x(conv, conv.x, x),
        run_taps(x.tap_reach == staged_x.step ? conv.x.taps : 1),
        run_steps(ceil_div(run_taps * slab_channels(), machine.group)) {
    if (machine.amx) run_steps = amx_run_steps(run_steps);
  }

  Staging staged_y;
  Staging staged_x;
  std::int64_t run_taps;
  std::int64_t run_steps;
};

PanelGemm describe(const Product& product, const Machine& machine) {
  const DirectGemm gemm(product, machine);
  const auto is_point = [](const Axis& axis) { return axis.taps == 1 && axis.pad_before == 0 && axis.pad_after == 0; };
  const bool is_pointwise =
      !gemm.conv.transposed && product.layout == Layout::nhwc && is_point(gemm.conv.y) && is_point(gemm.conv.x);
  const bool is_dense = is_pointwise && gemm.conv.y.stride * gemm.conv.x.stride == 1;
  return {.machine = machine,
          .products = gemm.products(gemm.most_taps() / gemm.run_taps * gemm.run_steps * machine.group),
          .run_steps = gemm.run_steps,
          .plain_row = is_pointwise ? gemm.slab_channels() : 0,
          .is_u8 = product.a == Type::u8,
          .line = is_dense ? 0 : gemm.x.positions,
          .run_length = gemm.run_taps * gemm.slab_channels(),
          .narrow_pairs = product.narrow_pairs};
}

Plan plan(const Product& product, const PanelTiling& tiling, Constants constants) {
  const DirectGemm gemm(product, tiling.machine);
  const Products& products = tiling.gemm.products;
  const std::int64_t panel_bytes = tiling.panel_bytes(tiling.shape.k / tiling.machine.group);
  const std::int64_t line_bytes = gemm.staged_x.size * gemm.conv.channels * tiling.machine.packed_activation_bytes();
  const std::int64_t padding_bytes =
      4 * gemm.run_steps - gemm.run_taps * gemm.slab_channels() * tiling.machine.packed_activation_bytes();
  const std::int64_t stage_lines = ceil_div(kPackItemBytes, line_bytes);

  gemm.add_to(constants);
  gemm.staged_y.add_to(constants, "StagedY");
  gemm.staged_x.add_to(constants, "StagedX");
  constants.add("kRunTaps", gemm.run_taps);
  constants.add("kPanelBytes", panel_bytes);
  constants.add("kStageLines", stage_lines);
  constants.add("kStagedTogether", std::gcd(gemm.slab_channels(), gemm.input.block));

  const Expr batch = Expr::named("batch");
  return {
      .program = make_program(constants, kKernel),
      .packed_layout = tiling.packed_layout("conv"),
      .packed_bytes = products.times(tiling.panels() * panel_bytes),
      // The last run's padding may reach past its image.
      .workspace_bytes = batch * (gemm.staged_y.size * line_bytes + padding_bytes),
      .pack = {{"qtune_pack", {products.times(tiling.panels())}}},
      .run = {{"qtune_stage", {ceil_div(batch * gemm.staged_y.size, stage_lines)}},
              {"qtune_conv", {products.per_row_tile(ceil_div(tiling.panels(), tiling.block_n), tiling.block_rows())}}},
  };
}

}  // namespace

void add_conv(std::vector<Template>& templates) {
  for (const Operator* op : {&conv2d_operator(), &conv2d_transpose_operator()}) {
    for (const Layout layout : kImageLayouts) {
      for (const Engine* engine : kEngines) {
        if (engine == &kPairsEngine && (op != &conv2d_operator() || layout != Layout::nhwc))
          continue;  // as --whole has
        templates.push_back(gemm_template({kKernel, describe, plan}, *engine, op, layout));
      }
    }
  }
}

}  // namespace qtune::cpu
