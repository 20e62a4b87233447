// The four int8 products, dense, batch_matmul, conv2d and conv2d_transpose, with their fields as members of a struct.
// It is for code that is about these operators: their templates, and whatever finds them in a model.
#pragma once

#include <cstdint>
#include <variant>

#include "tasks/operator.h"
#include "tasks/steps/steps.h"

namespace qtune {

/// How a matmul's weights lie: `kn` is [K][N], as MatMul has them, and `nk` is [N][K], as a Linear layer does.
enum class WeightLayout { kn, nk };

/// How many zero points an operand has. `none` promises that they are all 0.
enum class ZeroPoint { none, tensor, channel };

/// out[m][n] = a[m][k] x w[k][n]
struct Dense {
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;

  bool operator==(const Dense&) const = default;
};

/// The leading axes along which an operand has one matrix for all.
enum class Broadcast { none, batch, heads, both };

/// out[batch][heads][m][n] = a[batch][heads][m][k] x w[batch][heads][k][n], where `w` is an activation too.
struct BatchMatmul {
  std::int64_t batch = 1;
  std::int64_t heads = 1;
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;
  bool a_transposed = false;  // it lies as [k][m]
  Broadcast a_broadcast = Broadcast::none;
  Broadcast w_broadcast = Broadcast::none;

  bool operator==(const BatchMatmul&) const = default;
};

/// A convolution's height or width, in ONNX's terms. Position p and tap t meet position
/// p * stride + t * dilation - pad_before. p is an output and that an input, or if it is transposed, the reverse.
struct Axis {
  std::int64_t size = 1;  // of the input
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t pad_before = 0;
  std::int64_t pad_after = 0;
  std::int64_t output_pad = 0;  // transposed only

  bool operator==(const Axis&) const = default;
};

/// The weights lie as in ONNX: [filters][channels / groups][y][x], or if it is transposed,
/// [channels][filters / groups][y][x]. A 1-D convolution leaves `y` as it is.
struct Convolution {
  bool transposed = false;
  std::int64_t batch = 1;
  std::int64_t channels = 1;
  std::int64_t filters = 1;
  std::int64_t groups = 1;
  Axis y;
  Axis x;

  /// The output's size along `y` or `x`.
  std::int64_t outputs(const Axis& axis) const;

  bool operator==(const Convolution&) const = default;
};

using ProductShape = std::variant<Dense, BatchMatmul, Convolution>;

struct Product {
  ProductShape shape;
  Layout layout = Layout::rows;
  Type a = Type::s8;  // both have 8 bits, or both are f32
  Type w = Type::s8;
  Type out = Type::s32;  // any other is scaled
  ZeroPoint a_zero = ZeroPoint::none;
  ZeroPoint w_zero = ZeroPoint::none;
  WeightLayout w_layout = WeightLayout::kn;
  bool constant_weights = true;  // if not, packing them is part of every inference
  bool narrow_pairs = false;     // a promise about the weights' values, which weight_pairs.h defines
  Epilogue epilogue;
  std::string formula;  // of each real output, after the epilogue's other steps and before its clamp

  /// Whether it has that shape's type.
  template <class Shape>
  bool is() const {
    return std::holds_alternative<Shape>(shape);
  }

  bool operator==(const Product&) const = default;
};

const Operator& dense_operator();
const Operator& batch_matmul_operator();
const Operator& conv2d_operator();
const Operator& conv2d_transpose_operator();

/// Each other field at its operator's default: a convolution is NHWC, and batch_matmul's `w` is not constant.
Product usual_product(const ProductShape& shape);

Workload workload_of(const Product& product);

/// The workload must be of one of the four operators.
Product product_of(const Workload& workload);

bool is_product(const Workload& workload);

/// The product seen as GEMMs: this is one of its batch, or one of its groups.
Dense gemm_of(const Product& product);

/// Where the elements of a product's tensors lie when there are no gaps between them.
template <class Count>
struct DimensionsOf {
  RunsOf<Count> a;
  RunsOf<Count> w;    // one run, unless it is batch_matmul's
  RunsOf<Count> out;  // and the residual
  Count channels;     // of the output
};

using Dimensions = DimensionsOf<std::int64_t>;

Dimensions dimensions_of(const Product& product);

/// Of a convolution.
Image input_image(const Product& product);

/// Of any product: a row of a matmul is an image of one pixel.
Image output_image(const Product& product);

}  // namespace qtune
