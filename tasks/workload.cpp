#include "tasks/workload.h"

#include <algorithm>
#include <stdexcept>

#include "tasks/dimensions.h"
#include "base/format.h"

namespace qtune {
namespace {

void require(bool condition, const char* complaint) {
  if (!condition) throw std::invalid_argument(complaint);
}

void require_size(std::string_view tensor, std::initializer_list<std::int64_t> extents) {
  double elements = 1;
  std::string shape;
  for (const std::int64_t extent : extents) {
    elements *= static_cast<double>(extent);
    if (extent > 1) shape += text::format("{}{}", shape.empty() ? "" : " x ", extent);
  }
  if (elements <= kMaxTensorElements) return;
  throw std::invalid_argument(
      text::format("{} has {} elements, past the limit of {}; use a smaller shape", tensor, shape, kMaxTensorElements));
}

void validate_matmul(const Workload& workload) {
  const auto [m, n, k] = product_of(workload);
  require(m >= 1 && n >= 1 && k >= 1, "m, n and k must be 1 or more");
  require(workload.layout == Layout::rows, "a matmul's layout is rows; the others are for convolutions");
  require_size("the activation", {m, k});
  require_size("the weight", {k, n});
  require_size("the output", {m, n});
  if (op_of(workload) == Op::dense) return;

  const auto [a, w, out, channels] = dimensions_of(workload);
  require(out.batch >= 1 && out.heads >= 1, "batch and heads must be 1 or more");
  require_size("the activation", {a.batch, a.heads, m, k});
  require_size("the weight", {w.batch, w.heads, k, n});
  require_size("the output", {out.batch, out.heads, m, n});
  require(!workload.constant_weights, "batch_matmul's weights are variable");
  require(!workload.epilogue.residual, "batch_matmul takes no residual");
}

void validate_axis(const Convolution& conv, const Axis& axis) {
  constexpr std::int64_t kMaxStep = 1 << 16;
  require(std::min({axis.size, axis.taps, axis.stride, axis.dilation}) >= 1,
          "size, kernel, stride and dilation must be 1 or more");
  require(std::min({axis.pad_before, axis.pad_after, axis.output_pad}) >= 0, "padding must be 0 or more");
  require(
      std::max({axis.taps, axis.stride, axis.dilation, axis.pad_before, axis.pad_after, axis.output_pad}) <= kMaxStep,
      "kernel, stride, dilation and padding must be 65536 or less");
  require(conv.transposed || axis.output_pad == 0, "only conv2d_transpose has an output_pad");
  require_size("the activation", {axis.size});
  require(conv.outputs(axis) >= 1, conv.transposed
                                       ? "the padding leaves no output; give less"
                                       : "the kernel is larger than the padded input; give a larger size or pad");
}

void validate_convolution(const Workload& workload, const Convolution& conv) {
  require(workload.layout != Layout::rows, "a convolution's layout is nhwc, nchw, nchw4c or nchw32c");
  require(workload.w_layout == WeightLayout::kn, "a convolution has no w_layout: its weights lie as in ONNX");
  require(std::min({conv.batch, conv.channels, conv.filters, conv.groups}) >= 1,
          "batch, channels, filters and groups must be 1 or more");
  require(conv.channels % conv.groups == 0 && conv.filters % conv.groups == 0,
          "groups must divide both channels and filters");
  validate_axis(conv, conv.y);
  validate_axis(conv, conv.x);
  require_size("the activation", {conv.channels});
  require_size("the weight", {conv.filters, conv.channels / conv.groups, conv.y.taps, conv.x.taps});

  // Kernels compute the offset of a tap that falls outside the image, so all that a tap can reach counts.
  const auto reach = [&](const Axis& axis) {
    const std::int64_t margins = conv.transposed ? 2 * (axis.taps - 1) * axis.dilation + axis.output_pad : 0;
    return axis.size + axis.pad_before + axis.pad_after + margins;
  };
  const Image in = input_image(workload);
  const Image out = output_image(workload);
  require_size("the activation", {conv.batch, in.stored_channels(), in.height, in.width});
  require_size("a padded image", {in.stored_channels(), reach(conv.y), reach(conv.x)});
  require_size("the output", {conv.batch, out.stored_channels(), out.height, out.width});
}

}  // namespace

std::int64_t Convolution::outputs(const Axis& axis) const {
  const std::int64_t window = (axis.taps - 1) * axis.dilation + 1;
  const std::int64_t padding = axis.pad_before + axis.pad_after;
  if (transposed) return (axis.size - 1) * axis.stride + window + axis.output_pad - padding;
  return (axis.size + padding - window + axis.stride) / axis.stride;
}

Workload workload_of(const Shape& shape) {
  return {.shape = shape,
          .layout = std::holds_alternative<Convolution>(shape) ? Layout::nhwc : Layout::rows,
          .constant_weights = !std::holds_alternative<BatchMatmul>(shape)};
}

void validate(const Workload& workload) {
  const auto* const conv = std::get_if<Convolution>(&workload.shape);
  conv != nullptr ? validate_convolution(workload, *conv) : validate_matmul(workload);

  const Epilogue& epilogue = workload.epilogue;
  require(is_8bit(workload.a) && is_8bit(workload.w), "a and w must be s8 or u8");
  require(workload.a_zero != ZeroPoint::channel, "a_zero must be none or tensor");
  require(!epilogue.residual || is_8bit(*epilogue.residual) || epilogue.residual == Type::f32,
          "a residual must be s8, u8 or f32");
  require(workload.out != Type::s32 || !(epilogue.bias_f32 || epilogue.residual || epilogue.clamp),
          "an s32 output takes no step but bias_i32; set out to f32, f16, s8 or u8");
}

Op op_of(const Workload& workload) {
  if (const auto* const conv = std::get_if<Convolution>(&workload.shape)) {
    return conv->transposed ? Op::conv2d_transpose : Op::conv2d;
  }
  return std::holds_alternative<Dense>(workload.shape) ? Op::dense : Op::batch_matmul;
}

Dense product_of(const Workload& workload) {
  if (const auto* const dense = std::get_if<Dense>(&workload.shape)) return *dense;
  if (const auto* const batched = std::get_if<BatchMatmul>(&workload.shape))
    return {batched->m, batched->n, batched->k};
  const auto& conv = std::get<Convolution>(workload.shape);
  const std::int64_t pixels = conv.transposed ? conv.y.size * conv.x.size : conv.outputs(conv.y) * conv.outputs(conv.x);
  return {conv.batch * pixels, conv.filters / conv.groups, conv.channels / conv.groups * conv.y.taps * conv.x.taps};
}

std::int64_t macs(const Workload& workload) {
  const auto [m, n, k] = product_of(workload);
  std::int64_t products = 1;
  if (const auto* const batched = std::get_if<BatchMatmul>(&workload.shape)) products = batched->batch * batched->heads;
  if (const auto* const conv = std::get_if<Convolution>(&workload.shape)) products = conv->groups;
  return products * m * n * k;
}

std::string_view name_of(Op op) {
  constexpr std::array<std::string_view, 4> kNames{"dense", "batch_matmul", "conv2d", "conv2d_transpose"};
  return kNames.at(static_cast<std::size_t>(op));
}

std::string_view name_of(Layout layout) {
  constexpr std::array<std::string_view, 5> kNames{"rows", "nhwc", "nchw", "nchw4c", "nchw32c"};
  return kNames.at(static_cast<std::size_t>(layout));
}

std::string_view name_of(Type type) {
  constexpr std::array<std::string_view, 5> kNames{"s8", "u8", "s32", "f16", "f32"};
  return kNames.at(static_cast<std::size_t>(type));
}

int bytes_of(Type type) {
  if (is_8bit(type)) return 1;
  return type == Type::f16 ? 2 : 4;
}

}  // namespace qtune
