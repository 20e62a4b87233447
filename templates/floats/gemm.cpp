#include "templates/floats/gemm.h"

#include "templates/convolution.h"

namespace qtune {
namespace {

Products products_of(const Product& product) {
  if (!product.is<Convolution>()) return matmul_products(product);
  const ConvProducts conv(product, 1);
  return conv.products(conv.most_taps() * conv.slab_channels());
}

bool is_a_transposed(const Product& product) {
  return product.is<BatchMatmul>() && std::get<BatchMatmul>(product.shape).a_transposed;
}

bool is_pointwise(const Convolution& conv) {
  const auto has_one_tap = [](const Axis& axis) { return axis.taps == 1 && axis.pad_before + axis.pad_after == 0; };
  return !conv.transposed && has_one_tap(conv.y) && has_one_tap(conv.x);
}

}  // namespace

FloatGemm::FloatGemm(const Product& operation)
    : product(operation),
      products(products_of(product)),
      run_time_columns(product.is<BatchMatmul>() ? Expr::named("n") : products.shape.n),
      run_time_depth(product.is<BatchMatmul>() ? Expr::named("k") : products.shape.k),
      has_plain_rows(product.is<Convolution>() ? is_pointwise(std::get<Convolution>(product.shape))
                                               : !is_a_transposed(product)) {}

Constants FloatGemm::constants(const Config& config) const {
  Constants all(product, products.shape, config);
  if (product.is<Convolution>()) {
    ConvProducts(product, 1).add_to(all);
  } else {
    all.add("kATransposed", is_a_transposed(product));
  }
  return all;
}

std::array<FloatOperator, 4> float_operators() {
  return {{{&dense_operator(), Layout::rows},
           {&batch_matmul_operator(), Layout::rows},
           {&conv2d_operator(), Layout::nhwc},
           {&conv2d_transpose_operator(), Layout::nhwc}}};
}

}  // namespace qtune
