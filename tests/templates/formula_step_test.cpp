// FormulaStep, and with it each target's arithmetic, against the reference: in a kernel that does nothing else.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/format.h"
#include "tasks/formula/elements.h"
#include "tasks/formula/vocabulary.h"
#include "templates/cpu/machine.h"
#include "templates/formula_code.h"
#include "templates/program.h"
#include "tests/templates/every_device.h"
#include "tuner/measure/toolchain.h"

namespace qtune {
namespace {

constexpr int kElements = 4096;

constexpr const char* kBeforeSteps = R"(
namespace qtune {
struct Arguments {
  const f32 *x, *x0;
  const s8* x1;
  const f32* x2;
  f32* out;
  f32 c0;
  Strides x0_stride, x1_stride;
};
struct Outputs {
  static constexpr int kCount = 1;
  static constexpr bool kOnlyReads = false;
  struct Read {
    QTUNE_INLINE math::Real operator[](int) const { return real; }
    math::Real real;
  };
  template <class T>
  QTUNE_INLINE Read read(const T* tensor, Strides) const {
    Read result;
    for (int i = 0; i < kLanes; ++i) reinterpret_cast<f32*>(&result.real)[i] = tensor[first + i];
    return result;
  }
  QTUNE_INLINE Read read_channels(const f32* vector) const { return read(vector, {}); }
  s64 first;
  math::Real reals[1];
};
template <class Step>
QTUNE_INLINE void apply(const Arguments& args, s64 first, f32* out) {
  Outputs outputs{first};
  outputs.reals[0] = outputs.read(args.x, {})[0];
  Step(args).apply(outputs);
  *reinterpret_cast<math::Real*>(out + first) = outputs.reals[0];
}
)";

struct StepArguments {
  std::array<const void*, 5> tensors;
  float c0;
  std::array<std::int64_t, 6> strides;
};

/// Each function, on each type that it takes.
std::vector<formula::Formula> all_formulas() {
  std::vector<std::string> texts{"fma(real(add(x1.s8[element];truncate(x0.f32[element])));x2.f32[channel];c0)",
                                 "add(x0.f32[element];real(x1.s8[element]))",
                                 "max(min(x;6.0);-inf)",
                                 "max(x;0.0)",
                                 "select(truncate(x);x0.f32[element];-1e-42)",
                                 "real(div(truncate(x);-7))"};
  for (const formula::Function& function : formula::functions()) {
    if (formula::is_reduction(function.op) || function.op == formula::Op::select) continue;
    for (const Type type : {Type::f32, Type::s32}) {
      if (function.takes.value_or(type) != type) continue;
      std::string call = std::string(function.name) + "(";
      for (int i = 0; i < function.arguments; ++i) {
        call += text::format("{}({});", type == Type::s32 ? "truncate" : "neg", i == 1 ? "x0.f32[element]" : "x");
      }
      call.back() = ')';
      texts.push_back(function.gives.value_or(type) == Type::s32 ? "real(" + call + ")" : call);
    }
  }
  std::vector<formula::Formula> formulas(texts.size());
  std::ranges::transform(texts, formulas.begin(), formula::parse_of_elements);
  return formulas;
}

Plan plan_for(const std::vector<formula::Formula>& formulas, const Device& device, int lanes) {
  const bool is_cuda = device.target == Target::cuda;
  std::string source =
      text::format("#include \"templates/prelude.h\"\nconstexpr int kLanes = {};\n#include \"{}\"\n{}", lanes,
                   is_cuda ? "templates/cuda/reals.cuh" : "templates/cpu/reals.inc", kBeforeSteps);
  std::string calls;
  for (std::size_t i = 0; i < formulas.size(); ++i) {
    source += text::format("namespace step{} {{\n{}}}\n", i, formula_step_code(formulas[i]));
    calls += text::format("apply<step{0}::FormulaStep>(args, first, args.out + {0} * {1});\n", i, kElements);
  }
  source += is_cuda ? "extern \"C\" __global__ void steps(const Arguments args) {\n"
                      "const s64 first = blockIdx.x * 32 + threadIdx.x; {\n"
                    : "extern \"C\" void steps(const Arguments& args, s64 begin, s64 end) {\n"
                      "for (s64 first = begin * kLanes; first < end * kLanes; first += kLanes) {\n";
  return {.program = {source + calls + "}}}\n", {embedded_sources().begin(), embedded_sources().end()}},
          .run = {{"steps", {kElements / (is_cuda ? 32 : lanes)}, is_cuda ? 32 : 1}}};
}

/// Every pair of the odd numbers, and then numbers of every size.
Operands draw_operands() {
  const std::vector<float> odd{0.0F, -0.0F, 1,       -1,       0.5F,      -2.5F,      1e-42F, 65520,  6e-8F,
                               -87,  88.5F, 0x1p31F, -0x1p31F, HUGE_VALF, -HUGE_VALF, NAN,    -1e30F, 8388607.5F};
  Random random(3);
  Operands operands;
  for (const bool is_first : {true, false}) {
    std::vector<float> numbers = random.reals(kElements, -1, 1);
    for (float& number : numbers) number = std::ldexp(number, random.one_in(4) ? random.integer(-30, 34) : 3);
    for (std::size_t i = 0; i < odd.size() * odd.size(); ++i)
      numbers[i] = odd[is_first ? i / odd.size() : i % odd.size()];
    operands.set(is_first ? "x" : "x0", numbers);
  }
  operands.set("x1", random.integers(kElements, 0, 255));
  operands.set("x2", random.reals(kElements, -1, 1));
  operands.set_scalar("c0", 0.3F);
  return operands;
}

std::vector<float> run(const std::vector<formula::Formula>& formulas, const Operands& operands, const Device& device) {
  const Toolchain toolchain = open_toolchain(device);
  Backend& backend = *toolchain.backend;
  const Plan plan = plan_for(formulas, device, device.target == Target::cuda ? 1 : cpu::machine_of(device.isa).lanes);
  std::vector<Memory> memory;
  for (const char* name : {"x", "x0", "x1", "x2"}) {
    backend.upload(memory.emplace_back(backend.allocate(operands.bytes(name).size())).get(), operands.bytes(name));
  }
  std::vector<float> results(formulas.size() * kElements);
  memory.push_back(backend.allocate(results.size() * sizeof(float)));
  StepArguments arguments{.c0 = operands.scalar<float>("c0")};
  std::ranges::transform(memory, arguments.tensors.begin(), &Memory::get);
  const auto module = backend.load(plan, toolchain.compiler->compile(plan.program));
  module->launch(plan.run[0], {plan.run[0].grid.x.at({})}, &arguments);
  backend.download({reinterpret_cast<std::uint8_t*>(results.data()), results.size() * sizeof(float)},
                   memory.back().get());
  return results;
}

TEST(FormulaStep, EqualsTheReferenceOnEveryDevice) {
  const std::vector<formula::Formula> formulas = all_formulas();
  const Operands operands = draw_operands();
  const std::span<const float> x = operands.elements<float>("x");
  for_every_device([&](const Device& device) {
    const std::vector<float> results = run(formulas, operands, device);
    for (std::size_t which = 0; which < formulas.size(); ++which) {
      const formula::ElementFunction function(formulas[which], operands);
      for (int i = 0; i < kElements; ++i) {
        const float is = results[which * kElements + i];
        const float should_be = function(x[i], i, i);
        if (std::isnan(is) && std::isnan(should_be)) continue;
        ASSERT_EQ(std::bit_cast<std::uint32_t>(is), std::bit_cast<std::uint32_t>(should_be))
            << formula::text_of(formulas[which]) << " of " << x[i] << " and " << operands.elements<float>("x0")[i];
      }
    }
  });
}

}  // namespace
}  // namespace qtune
