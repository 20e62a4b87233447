// The sums of an f32 product. Each starts at +0, and takes one fmaf for each term in the order of K. For a convolution
// that is its taps by y, then by x, and then the group's input channels.
//
// Padding is +0, and is multiplied like any other input: with an infinite weight it gives NaN. A transposed
// convolution's terms are the taps that meet an input or padding, and not those that fall between two strides.
#include <algorithm>
#include <cmath>

#include "tasks/operators/shapes.h"

namespace qtune::products {
namespace {

using Floats = std::span<const float>;

[[gnu::always_inline]] inline void add_products(float* sums, float a, const float* w, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) sums[i] = std::fma(a, w[i], sums[i]);
}

#ifdef __x86_64__
/// Without the instruction each term is a call into libm, and checking one of BERT's products takes seconds.
[[gnu::target("avx2,fma")]] void add_products_with_fma(float* sums, float a, const float* w, std::int64_t count) {
  add_products(sums, a, w, count);
}
#endif

/// Gives each of `count` sums its next term.
void add_term(float* sums, float a, const float* w, std::int64_t count) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return add_products_with_fma(sums, a, w, count);
#endif
  add_products(sums, a, w, count);
}

std::vector<float> matmul_sums(const Product& product, Floats a, Floats w) {
  const Dense shape = gemm_of(product);
  const auto [m, n, k] = shape;
  const Dimensions dimensions = dimensions_of(product);
  const std::int64_t heads = dimensions.out.heads;
  const bool a_transposed = product.is<BatchMatmul>() && std::get<BatchMatmul>(product.shape).a_transposed;

  std::vector<float> sums(dimensions.out.elements());
  std::vector<float> weights(k * n);  // [k][n]
  for (std::int64_t matrix = 0; matrix < dimensions.out.batch * heads; ++matrix) {
    const auto own_matrix = [&](const Runs& kept) {
      return matrix / heads % kept.batch * kept.heads + matrix % kept.heads;
    };
    const Floats own_a = a.subspan(own_matrix(dimensions.a) * m * k);
    const Floats own_w = w.subspan(own_matrix(dimensions.w) * k * n);
    for (std::int64_t i = 0; i < k * n; ++i) {
      weights[i] = own_w[product.w_layout == WeightLayout::kn ? i : i % n * k + i / n];
    }
    for (std::int64_t row = 0; row < m; ++row) {
      for (std::int64_t i = 0; i < k; ++i) {
        add_term(&sums[(matrix * m + row) * n], own_a[a_transposed ? i * m + row : row * k + i], &weights[i * n], n);
      }
    }
  }
  return sums;
}

/// A tap, and the input that it meets.
struct Term {
  std::int64_t tap;
  std::int64_t input;
  bool is_padding;
};

std::vector<Term> terms_along(const Convolution& conv, const Axis& axis, std::int64_t output) {
  std::vector<Term> terms;
  for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
    const std::int64_t reach = tap * axis.dilation - axis.pad_before;
    if (conv.transposed && (output - reach) % axis.stride != 0) continue;
    const std::int64_t input = conv.transposed ? (output - reach) / axis.stride : output * axis.stride + reach;
    terms.push_back({tap, input, input < 0 || input >= axis.size});
  }
  return terms;
}

class ConvolutionSums {
 public:
  ConvolutionSums(const Product& product, Floats a, Floats w)
      : conv_(std::get<Convolution>(product.shape)),
        in_(input_image(product)),
        group_channels_(conv_.channels / conv_.groups),
        group_filters_(conv_.filters / conv_.groups),
        a_(a),
        weights_(w.size()) {
    const std::int64_t taps = conv_.y.taps * conv_.x.taps;
    for (std::int64_t index = 0; index < std::ssize(w); ++index) {
      const std::int64_t filter = index % conv_.filters;
      const std::int64_t i = index / conv_.filters % group_channels_;
      const std::int64_t channel = filter / group_filters_ * group_channels_ + i;
      const std::int64_t pair =
          conv_.transposed ? channel * group_filters_ + filter % group_filters_ : filter * group_channels_ + i;
      weights_[index] = w[pair * taps + index / conv_.filters / group_channels_];
    }
  }

  /// One for each filter.
  std::vector<float> of_pixel(std::int64_t image, std::int64_t out_y, std::int64_t out_x) const {
    std::vector<float> sums(conv_.filters);
    const std::vector<Term> along_x = terms_along(conv_, conv_.x, out_x);
    for (const Term& y : terms_along(conv_, conv_.y, out_y)) {
      for (const Term& x : along_x) {
        const float* const tap = &weights_[(y.tap * conv_.x.taps + x.tap) * group_channels_ * conv_.filters];
        for (std::int64_t channel = 0; channel < conv_.channels; ++channel) {
          const std::int64_t filter = channel / group_channels_ * group_filters_;
          const float input =
              y.is_padding || x.is_padding ? 0 : a_[in_.index_of(image, channel, y.input * in_.width + x.input)];
          add_term(&sums[filter], input, tap + channel % group_channels_ * conv_.filters + filter, group_filters_);
        }
      }
    }
    return sums;
  }

 private:
  Convolution conv_;
  Image in_;
  std::int64_t group_channels_;
  std::int64_t group_filters_;
  Floats a_;
  std::vector<float> weights_;  // [tap][channel of the group][filter]
};

std::vector<float> convolution_sums(const Product& product, Floats a, Floats w) {
  const ConvolutionSums convolution(product, a, w);
  const Image out = output_image(product);
  const std::int64_t batch = std::get<Convolution>(product.shape).batch;
  std::vector<float> all(batch * out.elements());
  for (std::int64_t image = 0; image < batch; ++image) {
    for (std::int64_t pixel = 0; pixel < out.pixels(); ++pixel) {
      const std::vector<float> sums = convolution.of_pixel(image, pixel / out.width, pixel % out.width);
      for (std::int64_t filter = 0; filter < out.channels; ++filter) {
        all[out.index_of(image, filter, pixel)] = sums[filter];
      }
    }
  }
  return all;
}

}  // namespace

std::vector<float> float_sums(const Product& product, const Operands& operands) {
  const Floats a = operands.elements<float>("a");
  const Floats w = operands.elements<float>("w");
  return product.is<Convolution>() ? convolution_sums(product, a, w) : matmul_sums(product, a, w);
}

}  // namespace qtune::products
