#include "templates/registry.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "search/strategies/strategy.h"
#include "tasks/key.h"
#include "tasks/operators/product.h"

namespace qtune {
namespace {

const Registry& kRegistry = built_in_registry();

using testing::HasSubstr;
using testing::Optional;

std::vector<Device> every_kind_of_device() {
  std::vector<Device> devices;
  for (const char* name :
       {"t4", "a100", "l4", "h100", "B300/sm_103/160sm", "RTX/sm_120/170sm", "P4/sm_61/20sm", "V100/sm_70/80sm"})
    devices.push_back(parse_device(name));
  for (const std::string& isa : isa_names()) {
    for (const char* threads : {"/1t", "/64t"}) devices.push_back(parse_device("CPU/" + isa + threads));
  }
  return devices;
}

void expect_valid_defaults(const Workload& workload) {
  for (const Device& device : every_kind_of_device()) {
    for (const Template* candidate : kRegistry.templates_for(workload, device)) {
      const Schedule schedule{candidate->name, candidate->default_config(workload, device)};
      ASSERT_EQ(kRegistry.why_invalid(workload, device, schedule), std::nullopt)
          << key_of(workload) << " on " << name_of(device) << ": " << to_string(schedule);
      for (const double feature : candidate->features(workload, device, schedule.config)) {
        ASSERT_TRUE(std::isfinite(feature) && feature > 0) << key_of(workload) << ": " << to_string(schedule);
      }
    }
  }
}

TEST(Registry, EveryDefaultIsInItsSpace) {
  std::mt19937 random(0);
  const auto extent = [&](int most_bits) {
    return static_cast<std::int64_t>(1 + random() % (1U << random() % (most_bits + 1)));
  };
  Random pick(0);
  for (int i = 0; i < 600 && !HasFailure(); ++i) {
    const Dense dense{extent(i % 2 == 0 ? 15 : 9), extent(i % 2 == 0 ? 15 : 21), extent(i % 2 == 0 ? 15 : 9)};
    expect_valid_defaults(workload_of({dense}));
    if (i % 4 < 2)
      expect_valid_defaults(workload_of({.shape = dense, .a = Type::f32, .w = Type::f32, .out = Type::f32}));

    Product batched = usual_product(BatchMatmul{extent(3), extent(5), extent(11), extent(11), extent(11), i % 3 == 0});
    batched.w_layout = i % 2 == 0 ? WeightLayout::kn : WeightLayout::nk;
    expect_valid_defaults(workload_of(batched));

    const Operator& op = i % 3 == 0 ? conv2d_transpose_operator() : conv2d_operator();
    Product image = product_of(op.awkward(pick, {pick.among(kImageLayouts), i, false}));
    auto& conv = std::get<Convolution>(image.shape);
    const std::int64_t wider = extent(5);
    conv.groups *= conv.groups == conv.channels ? wider : 1;
    conv.channels *= wider;
    conv.filters *= wider;
    conv.x.size += extent(8);
    conv.y.size += extent(8);
    expect_valid_defaults(workload_of(image));
  }
}

TEST(Registry, NamesTheLayoutsThatHaveATemplate) {
  const Workload workload = parse_key("conv2d:size=8x8,channels=8,filters=8,kernel=3x3,layout=nchw");
  const Registry some(built_in_operators(),
                      {*kRegistry.find_template("conv2d_nhwc_mma"), *kRegistry.find_template("conv2d_nchw32c_dp4a"),
                       *kRegistry.find_template("conv2d_nchw_cpu")});
  EXPECT_THAT([&] { some.templates_for(workload, parse_device("t4")); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("layout nchw; give --layout nhwc or nchw32c")));
}

TEST(Registry, AConfigReachesNoOtherLayout) {
  Workload workload = parse_key("conv2d:size=8x8,channels=32,filters=32,kernel=3x3,layout=nchw4c");
  const Schedule schedule = kRegistry.default_schedule(workload, parse_device("t4"));
  workload = with_layout(workload, Layout::nchw);
  EXPECT_THAT(kRegistry.why_invalid(workload, parse_device("t4"), schedule),
              Optional(HasSubstr("conv2d_nchw4c_mma is not for")));
}

TEST(Registry, DepthwiseFiltersHaveTheirOwnTemplates) {
  const Workload workload = parse_key("conv2d:size=8x8,channels=32,filters=32,kernel=3x3,groups=32");
  EXPECT_EQ(kRegistry.default_schedule(workload, parse_device("t4")).template_name, "depthwise_nhwc_dp4a");
  EXPECT_EQ(kRegistry.default_schedule(workload, parse_device("CPU/avx2/2t")).template_name, "depthwise_nhwc_cpu");
}

TEST(Registry, BertsTasksHaveRoomToSearch) {
  for (const Dense shape : {Dense{128, 768, 768}, Dense{128, 3072, 768}, Dense{128, 768, 3072}}) {
    const Workload workload = workload_of({.shape = shape});
    for (const char* name : {"t4", "CPU/avx2/2t", "CPU/avx512_vnni/2t"}) {
      const Device device = parse_device(name);
      for (const Template* candidate : kRegistry.templates_for(workload, device)) {
        const std::vector<Config> configs =
            make_strategy("random", candidate->space(workload, device), 0)->propose(1000);
        EXPECT_EQ(configs.size(), 1000) << candidate->name << " on " << name;
      }
    }
  }
}

TEST(Registry, TensorCoresComeFirstWhereThereAreAny) {
  const Workload workload = workload_of({.shape = Dense{128, 768, 768}});
  EXPECT_EQ(kRegistry.default_schedule(workload, parse_device("t4")).template_name, "dense_mma");
  EXPECT_EQ(kRegistry.default_schedule(workload, parse_device("V100/sm_70/80sm")).template_name, "dense_dp4a");
  EXPECT_THROW(kRegistry.templates_for(workload, parse_device("P100/sm_60/56sm")), std::invalid_argument);
}

TEST(Registry, AConfigReachesOnlyItsOwnTemplate) {
  const Workload workload = workload_of({.shape = Dense{128, 768, 768}});
  const Device t4 = parse_device("t4");
  Schedule schedule = kRegistry.default_schedule(workload, parse_device("CPU/avx2/2t"));
  EXPECT_THAT(kRegistry.why_invalid(workload, t4, schedule), Optional(HasSubstr("not for this workload and device")));
  schedule.template_name = "dense_mma";
  EXPECT_THAT(kRegistry.why_invalid(workload, t4, schedule), Optional(HasSubstr("no knob 'block_k'")));
  EXPECT_THROW(kRegistry.make_plan(workload, t4, schedule), std::invalid_argument);
}

TEST(Registry, VariableWeightsArePackedInEachInference) {
  const Device t4 = parse_device("t4");
  const Workload workload = workload_of({.shape = Dense{128, 768, 768}, .constant_weights = false});
  const Plan plan = kRegistry.make_plan(workload, t4, kRegistry.default_schedule(workload, t4));
  EXPECT_TRUE(plan.pack.empty());
  EXPECT_EQ(plan.run.at(0).kernel, "qtune_pack");
}

}  // namespace
}  // namespace qtune
