#include "tasks/key.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/parse.h"

namespace qtune {
namespace {

template <class Value>
using Words = std::vector<std::pair<std::string_view, Value>>;

const Words<Shape> kOps{{"dense", Dense{}},
                        {"batch_matmul", BatchMatmul{}},
                        {"conv2d", Convolution{}},
                        {"conv2d_transpose", Convolution{.transposed = true}}};
const Words<Layout> kLayouts{{"rows", Layout::rows},
                             {"nhwc", Layout::nhwc},
                             {"nchw", Layout::nchw},
                             {"nchw4c", Layout::nchw4c},
                             {"nchw32c", Layout::nchw32c}};
const Words<Type> kTypes{
    {"s8", Type::s8}, {"u8", Type::u8}, {"s32", Type::s32}, {"f16", Type::f16}, {"f32", Type::f32}};
const Words<ZeroPoint> kZeroPoints{
    {"none", ZeroPoint::none}, {"tensor", ZeroPoint::tensor}, {"channel", ZeroPoint::channel}};
const Words<WeightLayout> kWeightLayouts{{"kn", WeightLayout::kn}, {"nk", WeightLayout::nk}};
const Words<bool> kConstness{{"constant", true}, {"variable", false}};
const Words<bool> kActivationLayouts{{"mk", false}, {"km", true}};
const Words<Broadcast> kBroadcasts{
    {"none", Broadcast::none}, {"batch", Broadcast::batch}, {"heads", Broadcast::heads}, {"both", Broadcast::both}};

/// The numbers of one field, as in stride=2x1. One number stands for all.
using Numbers = std::initializer_list<std::int64_t*>;

// The fields in their canonical order. Writing and reading both walk these lists, so they cannot disagree.
void visit_shape(Dense& dense, auto& field) {
  field.numbers("m", {&dense.m});
  field.numbers("n", {&dense.n});
  field.numbers("k", {&dense.k});
}

void visit_shape(BatchMatmul& matmul, auto& field) {
  field.numbers("batch", {&matmul.batch}, 1);
  field.numbers("heads", {&matmul.heads}, 1);
  field.numbers("m", {&matmul.m});
  field.numbers("n", {&matmul.n});
  field.numbers("k", {&matmul.k});
  field.word("a_layout", matmul.a_transposed, kActivationLayouts, false);
  field.word("a_broadcast", matmul.a_broadcast, kBroadcasts, Broadcast::none);
  field.word("w_broadcast", matmul.w_broadcast, kBroadcasts, Broadcast::none);
}

void visit_shape(Convolution& conv, auto& field) {
  Axis& y = conv.y;
  Axis& x = conv.x;
  field.numbers("batch", {&conv.batch}, 1);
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

void visit_fields(Workload& workload, auto& field) {
  std::visit([&](auto& shape) { visit_shape(shape, field); }, workload.shape);
  const Workload usual = workload_of(workload.shape);
  field.word("layout", workload.layout, kLayouts, usual.layout);
  field.word("a", workload.a, kTypes, usual.a);
  field.word("a_zero", workload.a_zero, kZeroPoints, usual.a_zero);
  field.word("w", workload.w, kTypes, usual.w);
  field.word("w_zero", workload.w_zero, kZeroPoints, usual.w_zero);
  field.word("w_layout", workload.w_layout, kWeightLayouts, usual.w_layout);
  field.word("weights", workload.constant_weights, kConstness, usual.constant_weights);
  field.word("out", workload.out, kTypes, usual.out);
}

template <class Value>
Value value_of(std::string_view field, std::string_view word, const Words<Value>& words) {
  std::string known;
  for (const auto& [name, value] : words) {
    if (name == word) return value;
    known += text::format("{}{}", known.empty() ? "" : ", ", name);
  }
  throw std::invalid_argument(text::format("{} is '{}'; use one of {}", field, word, known));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

std::string steps_of(const Epilogue& epilogue) {
  std::string steps;
  if (epilogue.bias_i32) steps += "+bias_i32";
  if (epilogue.bias_f32) steps += "+bias_f32";
  if (epilogue.residual) steps += text::format("+residual_{}", name_of(*epilogue.residual));
  if (epilogue.clamp) steps += "+clamp";
  return steps.erase(0, 1);
}

Epilogue parse_steps(std::string_view text) {
  constexpr std::string_view kResidual = "residual_";
  Epilogue epilogue;
  for (const std::string_view step : split(text, '+')) {
    epilogue.bias_i32 |= step == "bias_i32";
    epilogue.bias_f32 |= step == "bias_f32";
    epilogue.clamp |= step == "clamp";
    if (step.starts_with(kResidual))
      epilogue.residual = value_of("the residual", step.substr(kResidual.size()), kTypes);
  }
  // Order is meaning: a clamp before the bias is another computation, so it is refused and not sorted.
  if (steps_of(epilogue) != text) {
    throw std::invalid_argument(text::format(
        "epilogue is '{}'; join steps by + in the order bias_i32, bias_f32, residual_TYPE, clamp, each at most once",
        text));
  }
  return epilogue;
}

struct Writer {
  std::string fields;

  /// A field with no `usual` value is always written, and in full.
  void numbers(std::string_view name, Numbers values, std::optional<std::int64_t> usual = std::nullopt) {
    const std::int64_t first = **values.begin();
    const bool alike = usual && std::ranges::all_of(values, [&](const std::int64_t* value) { return *value == first; });
    if (alike && first == usual) return;
    fields += text::format(",{}={}", name, first);
    if (alike) return;
    for (const std::int64_t* value : values | std::views::drop(1)) fields += text::format("x{}", *value);
  }

  template <class Value>
  void word(std::string_view name, Value value, const Words<Value>& words, Value usual) {
    if (value == usual) return;
    const auto found = std::ranges::find(words, value, [](const auto& entry) { return entry.second; });
    fields += text::format(",{}={}", name, found->first);
  }
};

/// The name=value pairs of a key, each of which can be taken once.
class Reader {
 public:
  explicit Reader(std::string_view text) {
    for (const std::string_view field : split(text, ',')) {
      const auto parts = split(field, '=');
      if (parts.size() != 2) throw std::invalid_argument(text::format("'{}' is no field; write name=value", field));
      if (!values_.emplace(parts[0], parts[1]).second) {
        throw std::invalid_argument(text::format("{} is given twice; remove one", parts[0]));
      }
    }
  }

  std::optional<std::string_view> take(std::string_view name) {
    const auto node = values_.extract(name);
    return node ? std::optional(node.mapped()) : std::nullopt;
  }

  void numbers(std::string_view name, Numbers values, std::optional<std::int64_t> usual = std::nullopt) {
    const auto given = take(name);
    if (!given && usual) return;
    const auto parts = split(given.value_or(""), 'x');
    for (std::size_t i = 0; i < values.size(); ++i) {
      const bool counted = parts.size() == 1 || parts.size() == values.size();
      const auto number = counted ? text::parse_integer(parts[i % parts.size()]) : std::nullopt;
      if (!number) {
        const std::string several = values.size() == 1 ? "" : text::format(", or {} joined by x", values.size());
        throw std::invalid_argument(
            text::format("{0} is '{1}'; give a whole number, as in {0}=128{2}", name, given.value_or(""), several));
      }
      *values.begin()[i] = *number;
    }
  }

  template <class Value>
  void word(std::string_view name, Value& value, const Words<Value>& words, Value usual) {
    const auto given = take(name);
    value = given ? value_of(name, *given, words) : usual;
  }

  void require_empty() const {
    if (values_.empty()) return;
    throw std::invalid_argument(
        text::format("the field '{}' is unknown; see docs/workloads.md, or upgrade qtune", values_.begin()->first));
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

Workload parse(std::string_view key) {
  const auto parts = split(key, ':');
  if (parts.size() != 2) throw std::invalid_argument("write operator:fields, as in dense:m=128,n=768,k=768");
  Workload workload{.shape = value_of("the operator", parts[0], kOps)};
  Reader fields(parts[1]);
  visit_fields(workload, fields);
  workload.epilogue = parse_steps(fields.take("epilogue").value_or(""));
  fields.require_empty();
  validate(workload);
  return workload;
}

}  // namespace

std::string key_of(const Workload& workload) {
  Workload visited = workload;
  Writer writer;
  visit_fields(visited, writer);
  if (workload.epilogue != Epilogue{}) writer.fields += ",epilogue=" + steps_of(workload.epilogue);
  return text::format("{}:{}", name_of(op_of(workload)), writer.fields.substr(1));
}

Layout parse_layout(std::string_view name) { return value_of("the layout", name, kLayouts); }

Workload parse_key(std::string_view key) {
  try {
    return parse(key);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(text::format("task key '{}': {}", key, error.what()));
  }
}

}  // namespace qtune
