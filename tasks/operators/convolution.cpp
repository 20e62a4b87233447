// conv2d and conv2d_transpose, as ONNX defines Conv and ConvTranspose.
#include <algorithm>

#include "tasks/operators/shapes.h"

namespace qtune::products {
namespace {

constexpr std::array kChannels{1, 3, 4, 6, 8, 16, 20, 24, 32, 33, 48, 64, 72};
constexpr std::array kGroupChannels{1, 2, 3, 4, 8, 12, 16, 32};
constexpr std::int64_t kManyImages = 256;

void visit_fields(Convolution& conv, const FieldVisitor& field) {
  Axis& y = conv.y;
  Axis& x = conv.x;
  field.size("batch", conv.batch, 1);
  field.numbers("size", {&y.size, &x.size});
  field.numbers("channels", {&conv.channels});
  field.numbers("filters", {&conv.filters});
  field.numbers("kernel", {&y.taps, &x.taps});
  field.numbers("stride", {&y.stride, &x.stride}, 1);
  field.numbers("dilation", {&y.dilation, &x.dilation}, 1);
  field.numbers("pad", {&y.pad_before, &x.pad_before, &y.pad_after, &x.pad_after}, 0);
  field.numbers("output_pad", {&y.output_pad, &x.output_pad}, 0);
  field.numbers("groups", {&conv.groups}, 1);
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

void validate(const Convolution& conv, const Product& product) {
  require(product.layout != Layout::rows, "a convolution's layout is nhwc, nchw, nchw4c or nchw32c");
  require(product.w_layout == WeightLayout::kn, "a convolution has no w_layout: its weights lie as in ONNX");
  require(std::min({conv.batch, conv.channels, conv.filters, conv.groups}) >= 1,
          "batch, channels, filters and groups must be 1 or more");
  require(conv.channels % conv.groups == 0 && conv.filters % conv.groups == 0,
          "groups must divide both channels and filters");
  require(!product.epilogue.has(steps::kRowScale), "a convolution has no rows to scale; only matmuls take row_scale");
  validate_axis(conv, conv.y);
  validate_axis(conv, conv.x);
  require_size("the activation", {conv.channels});
  require_size("the weight", {conv.filters, conv.channels / conv.groups, conv.y.taps, conv.x.taps});

  // Kernels compute the offset of a tap that falls outside the image, so all that a tap can reach counts.
  const auto reach = [&](const Axis& axis) {
    const std::int64_t margins = conv.transposed ? 2 * (axis.taps - 1) * axis.dilation + axis.output_pad : 0;
    return axis.size + axis.pad_before + axis.pad_after + margins;
  };
  const Image in = input_image(product);
  const Image out = output_image(product);
  require_size("the activation", {conv.batch, in.stored_channels(), in.height, in.width});
  require_size("a padded image", {in.stored_channels(), reach(conv.y), reach(conv.x)});
  require_size("the output", {conv.batch, out.stored_channels(), out.height, out.width});
}

Gemms gemms(const Convolution& conv) {
  const std::int64_t pixels = conv.transposed ? conv.y.size * conv.x.size : conv.outputs(conv.y) * conv.outputs(conv.x);
  return {conv.groups,
          {conv.batch * pixels, conv.filters / conv.groups, conv.channels / conv.groups * conv.y.taps * conv.x.taps}};
}

DimensionsOf<Expr> dimensions(const Convolution& conv, const Product& product, SizeOf size) {
  const Expr batch = size("batch", conv.batch);
  return {.a = {.batch = batch, .length = input_image(product).elements()},
          .w = {.length = conv.filters * gemms(conv).shape.k},
          .out = {.batch = batch, .length = output_image(product).elements()},
          .channels = conv.filters};
}

/// An input, a tap and the output that their product goes to. Padding meets no tap, as it would add nothing.
struct Meeting {
  std::int64_t input, tap, output;
};

std::vector<Meeting> meetings_along(const Convolution& conv, const Axis& axis) {
  const std::int64_t outputs = conv.outputs(axis);
  std::vector<Meeting> meetings;
  for (std::int64_t position = 0; position < (conv.transposed ? axis.size : outputs); ++position) {
    for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
      const std::int64_t met = position * axis.stride + tap * axis.dilation - axis.pad_before;
      if (met < 0 || met >= (conv.transposed ? outputs : axis.size)) continue;
      meetings.push_back(conv.transposed ? Meeting{position, tap, met} : Meeting{met, tap, position});
    }
  }
  return meetings;
}

Sums sums(const Convolution& conv, const Product& product, const Centered& a, const Centered& w) {
  const Image in = input_image(product);
  const Image out = output_image(product);
  const std::int64_t group_channels = conv.channels / conv.groups;
  const std::int64_t group_filters = conv.filters / conv.groups;
  const std::int64_t taps = conv.y.taps * conv.x.taps;
  const RowCopy weights(taps * conv.filters, group_channels, [&](std::int64_t row, std::int64_t i) {
    const std::int64_t filter = row % conv.filters;
    const std::int64_t channel = filter / group_filters * group_channels + i;
    const std::int64_t pair =
        conv.transposed ? channel * group_filters + filter % group_filters : filter * group_channels + i;
    return w(pair * taps + row / conv.filters, filter);
  });
  const std::vector<Meeting> along_y = meetings_along(conv, conv.y);
  const std::vector<Meeting> along_x = meetings_along(conv, conv.x);

  Sums all(conv.batch * out.elements());
  for (std::int64_t image = 0; image < conv.batch; ++image) {
    const RowCopy pixels(in.pixels(), conv.channels, [&](std::int64_t pixel, std::int64_t channel) {
      return a(in.index_of(image, channel, pixel));
    });
    for (std::int64_t filter = 0; filter < conv.filters; ++filter) {
      const std::int64_t first_channel = filter / group_filters * group_channels;
      std::uint32_t* const plane = &all[out.index_of(image, filter, 0)];
      for (const Meeting& y : along_y) {
        for (const Meeting& x : along_x) {
          plane[(y.output * out.width + x.output) * out.block] +=
              dot(pixels[y.input * in.width + x.input] + first_channel,
                  weights[(y.tap * conv.x.taps + x.tap) * conv.filters + filter], group_channels);
        }
      }
    }
  }
  return all;
}

Axis awkward_axis(Random& random, const Convolution& conv) {
  for (;;) {
    Axis axis{.size = 1 + random.below(conv.transposed ? 6 : 14),
              .taps = random.among(std::array{1, 1, 2, 3, 3, 3, 4, 5}),
              .stride = random.among(std::array{1, 1, 1, 2, 2, 3, 4}),
              .dilation = random.among(std::array{1, 1, 1, 1, 2, 3, 6})};
    if (!random.one_in(4)) {
      axis.pad_before = random.below(axis.taps + 1);
      axis.pad_after = random.below(axis.taps + 1);
    }
    if (conv.transposed) axis.output_pad = random.below(axis.stride);
    if (conv.outputs(axis) >= 1) return axis;
  }
}

/// Padding is what is hardest, since it counts as the zero point and not as 0.
void make_awkward(Convolution& conv, Random& random, bool hardest) {
  conv = {conv.transposed, random.one_in(5) ? kManyImages : 1 + random.below(2), random.among(kChannels),
          random.among(kChannels)};
  if (random.one_in(5)) {
    conv.groups = conv.filters = conv.channels;
  } else if (random.one_in(3)) {
    conv.groups = random.among(std::array{2, 3, 4, 8});
    conv.channels = conv.groups * random.among(kGroupChannels);
    conv.filters = conv.groups * random.among(kGroupChannels);
  }
  if (!random.one_in(8)) conv.y = awkward_axis(random, conv);
  conv.x = awkward_axis(random, conv);
  if (!hardest && random.one_in(5)) {  // pointwise
    conv.y = {.size = conv.y.size};
    conv.x = {.size = conv.x.size, .stride = 1 + random.below(2)};
  }
  while (hardest && conv.y.pad_before + conv.x.pad_before == 0) conv.x = awkward_axis(random, conv);
}

void resize(Convolution& conv, Random& random, Resizing resizing) {
  if (resizing == Resizing::affordable) conv.batch = std::min<std::int64_t>(conv.batch, 3);
  if (resizing == Resizing::any) conv.batch = 1 + random.below(3);
  if (resizing == Resizing::small) conv.batch = 1;
}

}  // namespace

Definition<Convolution> definition_of(const Convolution& /*shape*/) {
  return {visit_fields, validate, gemms, dimensions, sums, make_awkward, resize};
}

}  // namespace qtune::products

namespace qtune {
namespace {

std::int64_t block_of(Layout layout, std::int64_t channels) {
  switch (layout) {
    case Layout::nchw: return 1;
    case Layout::nchw4c: return 4;
    case Layout::nchw32c: return 32;
    default: return channels;
  }
}

}  // namespace

std::int64_t Convolution::outputs(const Axis& axis) const {
  const std::int64_t window = (axis.taps - 1) * axis.dilation + 1;
  const std::int64_t padding = axis.pad_before + axis.pad_after;
  if (transposed) return (axis.size - 1) * axis.stride + window + axis.output_pad - padding;
  return (axis.size + padding - window + axis.stride) / axis.stride;
}

Image input_image(const Product& product) {
  const auto& conv = std::get<Convolution>(product.shape);
  return {conv.channels, conv.y.size, conv.x.size, block_of(product.layout, conv.channels)};
}

Image output_image(const Product& product) {
  if (const auto* const conv = std::get_if<Convolution>(&product.shape)) {
    return {conv->filters, conv->outputs(conv->y), conv->outputs(conv->x), block_of(product.layout, conv->filters)};
  }
  const std::int64_t n = gemm_of(product).n;
  return {.channels = n, .block = n};
}

}  // namespace qtune
