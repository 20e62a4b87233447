// An operator that qtune has never heard of, from its key to a checked kernel: out = factor * x + y, by rows.
#include <gmock/gmock.h>

#include <cmath>

#include "runtime/cpu/host_device.h"
#include "tasks/key.h"
#include "templates/arguments.h"
#include "templates/program.h"
#include "templates/registry.h"
#include "tuner/measure/rig.h"
#include "tuner/measure/selftest.h"

namespace qtune {
namespace {

std::vector<Operand> axpy_operands(const Workload& workload) {
  const RunsOf<Expr> shape{.rows = Expr::named("lines"), .length = workload.values[1]};
  return {{.name = "x", .shape = shape, .title = "x", .is_strided = true},
          {.name = "y", .shape = {.length = shape.length}},
          {.name = "factor", .role = Role::scalar},
          {.name = "sums", .role = Role::output, .shape = shape, .title = "the sums", .is_strided = true}};
}

Operands draw_axpy(const Workload& workload, Random& random, Pattern /*pattern*/) {
  Operands operands;
  operands.set("x", random.reals(macs(workload), -1, 1));
  operands.set("y", random.reals(workload.values[1], -1, 1));
  operands.set_scalar("factor", random.real(2, 3));
  return operands;
}

Bytes axpy_reference(const Workload& /*workload*/, const Operands& operands) {
  const std::span<const float> x = operands.elements<float>("x");
  const std::span<const float> y = operands.elements<float>("y");
  std::vector<float> sums(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) sums[i] = operands.scalar<float>("factor") * x[i] + y[i % y.size()];
  Operands result;
  result.set("sums", sums);
  return result.bytes("sums");
}

const Operator kAxpy{
    .name = "axpy",
    .fields = {{"lines", Field::Kind::size}, {"width"}},
    .validate = [](const Workload&) {},
    .operands = axpy_operands,
    .loops = [](const Workload& workload) { return workload.values; },
    .draw = draw_axpy,
    .reference = axpy_reference,
    .awkward = [](Random& random, const Awkwardness&) { return Workload{&kAxpy, {5, 2 + random.below(9)}}; },
    .resize = [](Random& random, const Workload& workload,
                 Resizing) { return resized(workload, {{"lines", 2 + random.below(9)}}); }};

Registry registry_with(const std::string& row_of_x) {
  const auto plan = [=](const Workload& workload, const Device&, const Config&) {
    const std::string source = "#include \"templates/prelude.h\"\nusing namespace qtune;\n" +
                               ArgumentLayout(workload).declaration +
                               "constexpr s64 kWidth = " + std::to_string(workload.values[1]) + R"(;
      extern "C" void axpy(const Arguments* args, s64 begin, s64 end) {
        for (s64 line = begin; line < end; ++line) {
          const f32* x = args->x + )" +
                               row_of_x + R"(;
          for (s64 i = 0; i < kWidth; ++i) args->sums[line * args->sums_stride.row + i] = args->factor * x[i] + args->y[i];
        }
      })";
    return Plan{.program = {source, {embedded_sources().begin(), embedded_sources().end()}},
                .run = {{"axpy", {Expr::named("lines")}}}};
  };
  const Template only{
      .name = "axpy_cpu",
      .target = Target::cpu,
      .op = &kAxpy,
      .layout = Layout::rows,
      .supports = [](const Workload&, const Device&) { return true; },
      .space = [](const Workload&,
                  const Device&) { return Space{{{"unused", {1}}}, [](const Config&) { return Rejection(); }}; },
      .default_config = [](const Workload&, const Device&) { return Config{{"unused", 1}}; },
      .plan = plan};
  return {{&kAxpy}, {only}};
}

SelftestReport selftest(const Registry& registry) {
  const Device device = host_device(Isa::portable, 1);
  SelftestReport report;
  run_cases(registry, device, sample_cases(registry, device, 2, 1), report, [](const SelftestCase&) {});
  return report;
}

TEST(NewOperator, HasKeysSizesAndDistances) {
  const Workload workload = parse_key("axpy:width=8,lines=4", {&kAxpy});
  EXPECT_EQ(key_of(workload), "axpy:lines=4,width=8");
  EXPECT_EQ(tensor_bytes(workload), 2 * 4 * 8 * 4);
  EXPECT_EQ(distance_between(workload, resized(workload, {{"lines", 16}})), 2 + kDistanceOfDifference);
  EXPECT_THROW(parse_key("axpy:width=8,lines=4"), std::invalid_argument);
}

TEST(NewOperator, IsCheckedAtOtherSizesAndStrides) {
  EXPECT_EQ(selftest(registry_with("line * args->x_stride.row")).passed, 2);
  const SelftestReport careless = selftest(registry_with("line * kWidth"));
  ASSERT_FALSE(careless.failures.empty());
  EXPECT_THAT(careless.failures.front().message, testing::HasSubstr("outputs are wrong"));
}

}  // namespace
}  // namespace qtune
