#include "tests/deploy/whole/recipes.h"

#include <algorithm>
#include <random>
#include <utility>

#include "base/format.h"
#include "deploy/whole/choose.h"
#include "runtime/compile_cache.h"
#include "tasks/key.h"
#include "templates/registry.h"

namespace qtune::test {

using namespace whole;

namespace {

constexpr int kFloat = 1;
constexpr int kInt8 = 3;

std::int64_t bytes_of(const Operand& operand, const Workload& workload) {
  return runs_at(operand.shape, sizes_of(workload)).elements() * bytes_of(operand.type);
}

}  // namespace

Recipe RecipeWriter::finish(std::string sizes) {
  recipe_.sizes = std::move(sizes);
  return std::exchange(recipe_, {});
}

BufferId RecipeWriter::add(Buffer buffer) {
  recipe_.buffers.push_back(std::move(buffer));
  return recipe_.buffers.size() - 1;
}

BufferId RecipeWriter::input(const std::string& name, int element, std::vector<std::int64_t> shape) {
  std::int64_t bytes = std::map<int, int>{{kFloat, 4}, {kInt8, 1}, {7, 8}}.at(element);
  for (const std::int64_t extent : shape) bytes *= extent;
  return recipe_.inputs.emplace_back(name, element, std::move(shape), add({Buffer::Kind::input, bytes})).buffer;
}

BufferId RecipeWriter::call(const std::string& node, const std::string& key,
                            const std::map<std::string, BufferId>& given, const std::string& output) {
  Invocation call{.workload = parse_key(key), .nodes = {node}};
  const Operands values = make_operands(call.workload, std::hash<std::string>()(node));
  for (const Operand& operand : operands_of(call.workload)) {
    const std::string name(operand.name);
    const std::int64_t bytes = bytes_of(operand, call.workload);
    if (operand.role == Role::scalar) {
      call.scalars.set(name, values.bytes(name));
    } else if (given.contains(name)) {
      call.tensors[name] = {given.at(name)};
    } else if (operand.is_flag) {
      call.tensors[name] = {add({Buffer::Kind::fault, bytes, nullptr, "an index of '" + node + "' is out of range"})};
    } else if (operand.role != Role::output) {
      auto& contents = constants_[text::format("{} {} {}", node, name, bytes)];
      if (!contents) contents = std::make_shared<std::string>(values.bytes(name).begin(), values.bytes(name).end());
      call.tensors[name] = {add({Buffer::Kind::constant, std::ssize(*contents), contents})};
    } else if (output.empty()) {
      call.tensors[name] = {add({Buffer::Kind::inner, bytes})};
    } else {
      call.tensors[name] = {add({Buffer::Kind::output, bytes})};
      recipe_.outputs.push_back({output,
                                 operand.type == Type::f32 ? kFloat : kInt8,
                                 {bytes / bytes_of(operand.type)},
                                 call.tensors[name].buffer});
    }
  }
  const std::string first(output_of(call.workload).name);
  return recipe_.calls.emplace_back(std::move(call)).tensors.at(first).buffer;
}

std::vector<Recipe> encoder(const std::vector<std::int64_t>& tokens, int layers, int width) {
  RecipeWriter writer;
  std::vector<Recipe> recipes;
  for (const std::int64_t m : tokens) {
    const std::string widen =
        text::format("dense:m={},n={},k={},w_zero=channel,out=s8,epilogue=bias_i32", m, 4 * width, width);
    const std::string narrow = text::format("dense:m={},n={},k={},out=s8,epilogue=residual_s8", m, width, 4 * width);
    BufferId x = writer.input("x", kInt8, {m, width});
    for (int layer = 0; layer < layers; ++layer) {
      const BufferId wide = writer.call(text::format("widen {}", layer), widen, {{"a", x}});
      x = writer.call(text::format("narrow {}", layer), narrow, {{"a", wide}, {"residual", x}},
                      layer + 1 == layers ? "hidden" : "");
    }
    writer.call("scores", text::format("batch_matmul:m={0},n={0},k={1},w_layout=nk,out=f32", m, width),
                {{"a", x}, {"w", x}}, "scores");
    recipes.push_back(writer.finish(text::format("batch=1 tokens={}", m)));
  }
  return recipes;
}

Values random_inputs(const Recipe& recipe, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Values inputs;
  for (const Port& port : recipe.inputs) {
    std::ranges::generate(inputs.emplace_back(recipe.buffers[port.buffer].bytes, '\0'), std::ref(random));
  }
  return inputs;
}

Values evaluate(const Recipe& recipe, const Values& inputs) {
  Values buffers;
  for (const Buffer& buffer : recipe.buffers) buffers.push_back(buffer.contents ? *buffer.contents : "");
  for (std::size_t i = 0; i < inputs.size(); ++i) buffers[recipe.inputs[i].buffer] = inputs[i];
  for (const Invocation& call : recipe.calls) {
    Operands values = call.scalars;
    for (const auto& [name, binding] : call.tensors) {
      values.set(name, Bytes(buffers[binding.buffer].begin(), buffers[binding.buffer].end()));
    }
    const Bytes results = reference(call.workload, values);
    auto next = results.begin();
    for (const Operand& operand : operands_of(call.workload)) {
      if (operand.role != Role::output) continue;
      const auto end = next + bytes_of(operand, call.workload);
      buffers[call.tensors.at(std::string(operand.name)).buffer].assign(std::exchange(next, end), end);
    }
  }
  return buffers;
}

Values outputs_of(const Recipe& recipe, const Values& buffers) {
  Values outputs;
  for (const Port& port : recipe.outputs) outputs.push_back(buffers[port.buffer]);
  return outputs;
}

aot::Build compiled(std::span<const Recipe> recipes, const Device& device, const History* history) {
  const auto compiler = with_cache(open_compiler(device), cache_settings_from_environment());
  const History empty = History::temporary(built_in_registry());
  aot::Build build =
      choose_kernels("kernels", recipes, history != nullptr ? *history : empty, device, compiler->identity(), {});
  for (aot::BuiltKernel& kernel : build.kernels) kernel.binary = compiler->compile(kernel.plan.program);
  return build;
}

std::vector<void*> addresses_of(Values& values) {
  std::vector<void*> addresses;
  for (std::string& value : values) addresses.push_back(value.data());
  return addresses;
}

Values blank_outputs(const Recipe& recipe) {
  Values outputs;
  for (const Port& port : recipe.outputs) outputs.emplace_back(recipe.buffers[port.buffer].bytes, '?');
  return outputs;
}

}  // namespace qtune::test
