#include "tasks/key.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <ranges>
#include <stdexcept>
#include <utility>
#include <vector>

#include "text/format.h"

namespace qtune {
namespace {

template <class Value>
using Words = std::vector<std::pair<std::string_view, Value>>;

const Words<Shape> kOps{{"dense", Dense{}}};
const Words<Layout> kLayouts{{"rows", Layout::rows}};
const Words<Type> kTypes{
    {"s8", Type::s8}, {"u8", Type::u8}, {"s32", Type::s32}, {"f16", Type::f16}, {"f32", Type::f32}};
const Words<ZeroPoint> kZeroPoints{
    {"none", ZeroPoint::none}, {"tensor", ZeroPoint::tensor}, {"channel", ZeroPoint::channel}};
const Words<WeightLayout> kWeightLayouts{{"kn", WeightLayout::kn}, {"nk", WeightLayout::nk}};
const Words<bool> kConstness{{"constant", true}, {"variable", false}};

// The fields in their canonical order. Writing and reading both walk these lists, so they cannot disagree.
void for_each_extent(Dense& dense, const auto& visit) {
  visit("m", dense.m);
  visit("n", dense.n);
  visit("k", dense.k);
}

void for_each_choice(const auto& visit) {
  visit("layout", &Workload::layout, kLayouts);
  visit("a", &Workload::a, kTypes);
  visit("a_zero", &Workload::a_zero, kZeroPoints);
  visit("w", &Workload::w, kTypes);
  visit("w_zero", &Workload::w_zero, kZeroPoints);
  visit("w_layout", &Workload::w_layout, kWeightLayouts);
  visit("weights", &Workload::constant_weights, kConstness);
  visit("out", &Workload::out, kTypes);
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

/// The name=value pairs of a key, each of which can be taken once.
class Fields {
 public:
  explicit Fields(std::string_view text) {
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

  std::int64_t take_extent(std::string_view name) {
    const std::string_view text = take(name).value_or("");
    std::int64_t extent = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), extent);
    if (error != std::errc{} || end != text.end()) {
      throw std::invalid_argument(text::format("{0} is '{1}'; give a whole number, as in {0}=128", name, text));
    }
    return extent;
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
  Fields fields(parts[1]);
  const auto read_extent = [&](std::string_view name, std::int64_t& extent) { extent = fields.take_extent(name); };
  std::visit([&](auto& shape) { for_each_extent(shape, read_extent); }, workload.shape);
  for_each_choice([&](std::string_view name, auto member, const auto& words) {
    if (const auto word = fields.take(name)) workload.*member = value_of(name, *word, words);
  });
  workload.epilogue = parse_steps(fields.take("epilogue").value_or(""));
  fields.require_empty();
  validate(workload);
  return workload;
}

}  // namespace

std::string key_of(const Workload& workload) {
  std::string fields;
  const auto write = [&](std::string_view name, const auto& value) { fields += text::format(",{}={}", name, value); };
  std::visit([&](auto shape) { for_each_extent(shape, write); }, workload.shape);
  for_each_choice([&](std::string_view name, auto member, const auto& words) {
    if (workload.*member == Workload{}.*member) return;
    write(name, std::ranges::find(words, workload.*member, [](const auto& word) { return word.second; })->first);
  });
  if (workload.epilogue != Epilogue{}) write("epilogue", steps_of(workload.epilogue));
  return text::format("{}:{}", name_of(op_of(workload)), fields.substr(1));
}

Workload parse_key(std::string_view key) {
  try {
    return parse(key);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(text::format("task key '{}': {}", key, error.what()));
  }
}

}  // namespace qtune
