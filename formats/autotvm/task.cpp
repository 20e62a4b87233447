// TVM has a task name for each schedule, but only these lists of arguments:
//
//   dense, matmul       data, weight, bias, out_dtype [, transpose_a, transpose_b]
//   batch_matmul        x, y [, out_shape, out_dtype, transpose_a, transpose_b]
//   conv2d              data, kernel, strides, padding, dilation [, groups] [, layouts ...], out_dtype
//   conv2d_transpose    data, kernel, strides, padding, out_dtype [, output_padding [, groups]]
//
// Its weights come in many packings. All keep the number of elements, so that gives the output's channels.
#include "formats/autotvm/task.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>
#include <string_view>

#include "base/format.h"
#include "tasks/operators/product.h"

namespace qtune::autotvm {
namespace {

using Numbers = std::vector<std::int64_t>;

void require(bool condition, const char* reason = "its arguments are not those of TVM's operator") {
  if (!condition) throw std::invalid_argument(reason);
}

bool contains(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

Argument argument_of(const TvmCall& call, std::size_t position) {
  return position < call.arguments.size() ? call.arguments[position] : Argument{};
}

/// The argument as `count` numbers, over which fewer repeat: TVM's padding 1 is 1x1x1x1, and 1x2 is 1x2x1x2.
Numbers numbers_of(const TvmCall& call, std::size_t position, std::size_t count, std::int64_t left_out) {
  Numbers given = argument_of(call, position).numbers;
  if (given.empty()) given = {left_out};
  require(count % given.size() == 0);
  for (std::size_t i = 0; given.size() < count; ++i) given.push_back(given[i]);
  return given;
}

std::int64_t elements_of(const Numbers& shape) {
  std::int64_t elements = 1;
  for (const std::int64_t extent : shape) {
    require(extent >= 1, "its shapes are not fixed");
    require(extent <= kMaxTensorElements / elements, "an operand is past the limit of 2^31 - 1 elements");
    elements *= extent;
  }
  return elements;
}

std::int64_t quotient(std::int64_t whole, std::int64_t part) {
  require(part >= 1 && whole % part == 0, "its operands' shapes do not fit each other");
  return whole / part;
}

Product matmul_of(const TvmCall& call, bool is_batched) {
  const Numbers& a = call.arguments[0].numbers;
  const Numbers& w = call.arguments[1].numbers;
  require(a.size() == (is_batched ? 3 : 2) && w.size() >= a.size());
  const bool a_transposed = numbers_of(call, 4, 1, 0)[0] != 0;
  const std::int64_t m = a.end()[a_transposed ? -1 : -2];
  const std::int64_t k = a.end()[a_transposed ? -2 : -1];
  const std::int64_t n = quotient(elements_of(w) / (is_batched ? w[0] : 1), k);
  Product product = usual_product(Dense{m, n, k});
  if (is_batched) {
    const std::int64_t batch = std::max(a[0], w[0]);
    const auto broadcast = [&](std::int64_t own) {
      require(own == batch || own == 1, "its operands' batches differ");
      return own == batch ? Broadcast::none : Broadcast::batch;
    };
    product = usual_product(BatchMatmul{batch, 1, m, n, k, a_transposed, broadcast(a[0]), broadcast(w[0])});
  } else {
    require(!a_transposed, "its activation is transposed");
    if (!argument_of(call, 2).numbers.empty()) product.epilogue.add(steps::kBiasI32);
  }
  const bool w_transposed = numbers_of(call, 5, 1, is_batched || contains(call.name, "dense") ? 1 : 0)[0] != 0;
  product.w_layout = w_transposed ? WeightLayout::nk : WeightLayout::kn;
  return product;
}

/// The order of the data's first four axes. An argument says so, or else the task's name does.
std::string_view layout_of(const std::string& words, const std::string& name) {
  for (const std::string& text : {words, name}) {
    for (const std::string_view layout : {"nchw", "nhwc", "hwnc", "hwcn"}) {
      if (contains(text, layout)) return layout;
    }
  }
  throw std::invalid_argument("its layout is none of NCHW, NCHWc, NHWC, HWNC and HWCN");
}

std::string words_of(const TvmCall& call) {
  std::string words;
  for (const Argument& argument : call.arguments) words += lower_case(argument.word) + ' ';
  return words;
}

Product convolution_of(const TvmCall& call, const std::string& name) {
  require(!contains(name, "without"), "its weights are transformed, which hides their shape");
  require(argument_of(call, 3).word.empty(), "its padding is a word, not numbers");
  const Numbers& data = call.arguments[0].numbers;
  const Numbers& kernel = call.arguments[1].numbers;
  require(data.size() >= 4 && kernel.size() >= 4);
  const std::string words = words_of(call);
  const std::string_view layout = layout_of(words, name);
  const std::size_t height = layout.find('h');
  require(layout == "nchw" || !contains(name, "cudnn"), "the log does not say how its weights lie");
  std::size_t taps = layout == "nchw" ? 2 : 0;
  if (contains(words + name, "ohwi")) taps = 1;

  const bool transposed = contains(name, "transpose");
  const Numbers strides = numbers_of(call, 2, 2, 1);
  const Numbers pads = numbers_of(call, 3, 4, 0);
  const Numbers dilations = numbers_of(call, 4, 2, 1);
  const Numbers output_pads = transposed ? numbers_of(call, 5, 2, 0) : Numbers{0, 0};
  const auto axis = [&](std::size_t i) {
    return Axis{data[height + i], kernel[taps + i], strides[i], dilations[i], pads[i], pads[2 + i], output_pads[i]};
  };
  Convolution conv{.transposed = transposed, .batch = data[layout.find('n')], .y = axis(0), .x = axis(1)};
  conv.channels = elements_of(data) / (conv.batch * conv.y.size * conv.x.size);
  conv.groups = contains(name, "depthwise") ? conv.channels : numbers_of(call, transposed ? 6 : 5, 1, 1)[0];
  conv.filters = quotient(elements_of(kernel) / (conv.y.taps * conv.x.taps), quotient(conv.channels, conv.groups));
  return usual_product(conv);
}

Product shaped(const TvmCall& call) {
  std::string name = lower_case(call.name.substr(0, call.name.find('.')));
  for (const std::string_view prefix : {"topi_nn_", "topi_x86_", "group_"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  if (name.starts_with("dense") || name.starts_with("matmul")) return matmul_of(call, false);
  if (name.starts_with("batch_matmul")) return matmul_of(call, true);
  require((name.starts_with("conv2d") || name.starts_with("depthwise_conv2d")) && !contains(name, "backward"),
          "it is no dense, batch_matmul, conv2d or conv2d_transpose");
  return convolution_of(call, name);
}

Type type_of(const Argument& tensor) {
  require(!tensor.word.empty() && !tensor.numbers.empty(), "it does not begin with two tensors");
  elements_of(tensor.numbers);
  if (tensor.word == "int8") return Type::s8;
  if (tensor.word == "uint8") return Type::u8;
  throw std::invalid_argument(text::format("an operand is {}, not an 8-bit integer", tensor.word));
}

}  // namespace

Workload workload_of(const TvmCall& call) {
  const Type a = type_of(argument_of(call, 0));
  const Type w = type_of(argument_of(call, 1));
  for (const auto& [numbers, word] : call.arguments) {
    const bool is_type = numbers.empty() && (contains(word, "int") || contains(word, "float"));
    if (is_type && word != "int32") throw std::invalid_argument(text::format("it sums in {}, not in int32", word));
  }
  Product product = shaped(call);
  product.a = a;
  product.w = w;
  Workload workload = qtune::workload_of(product);
  validate(workload);
  return workload;
}

std::string data_layout_of(const TvmCall& call) {
  if (layout_of(workload_of(call)) == Layout::rows) return std::string(name_of(Layout::rows));
  const std::string name = lower_case(call.name);
  const std::string order(layout_of(words_of(call), name));
  const Numbers& data = call.arguments[0].numbers;
  if (data.size() == 5) return text::format("{}{}c", order, data.back());
  // Such a schedule is timed on blocked data, whatever it is given.
  return order == "nchw" && contains(name, "nchwc") ? "nchwc" : order;
}

}  // namespace qtune::autotvm
