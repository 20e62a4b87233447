#include "templates/registry.h"

#include <gmock/gmock.h>

#include <random>

#include "tasks/key.h"

namespace qtune {
namespace {

using testing::HasSubstr;
using testing::Optional;

std::vector<Device> every_kind_of_device() {
  std::vector<Device> devices;
  for (const char* name : {"t4", "a100", "l4", "h100", "P4/sm_61/20sm", "V100/sm_70/80sm"})
    devices.push_back(parse_device(name));
  for (const std::string& isa : isa_names()) {
    for (const char* threads : {"/1t", "/64t"}) devices.push_back(parse_device("CPU/" + isa + threads));
  }
  return devices;
}

TEST(Registry, EveryDefaultIsInItsSpace) {
  std::mt19937 random(0);
  const auto extent = [&](int most_bits) {
    return static_cast<std::int64_t>(1 + random() % (1U << random() % (most_bits + 1)));
  };
  for (int i = 0; i < 1000; ++i) {
    const Workload workload{
        .shape = Dense{extent(i % 2 == 0 ? 15 : 9), extent(i % 2 == 0 ? 15 : 21), extent(i % 2 == 0 ? 15 : 9)}};
    for (const Device& device : every_kind_of_device()) {
      for (const Template* candidate : templates_for(workload, device)) {
        const Schedule schedule{std::string(candidate->name), candidate->default_config(workload, device)};
        ASSERT_EQ(why_invalid(workload, device, schedule), std::nullopt)
            << key_of(workload) << " on " << name_of(device) << ": " << to_string(schedule);
      }
    }
  }
}

TEST(Registry, BertsTasksHaveRoomToSearch) {
  for (const Dense shape : {Dense{128, 768, 768}, Dense{128, 3072, 768}, Dense{128, 768, 3072}}) {
    const Workload workload{.shape = shape};
    for (const char* name : {"t4", "CPU/avx2/2t", "CPU/avx512_vnni/2t"}) {
      const Device device = parse_device(name);
      for (const Template* candidate : templates_for(workload, device)) {
        EXPECT_GE(candidate->space(workload, device).count_valid(), 1000) << candidate->name << " on " << name;
      }
    }
  }
}

TEST(Registry, TensorCoresComeFirstWhereThereAreAny) {
  const Workload workload{.shape = Dense{128, 768, 768}};
  EXPECT_EQ(default_schedule(workload, parse_device("t4")).template_name, "dense_mma");
  EXPECT_EQ(default_schedule(workload, parse_device("V100/sm_70/80sm")).template_name, "dense_dp4a");
  EXPECT_THROW(templates_for(workload, parse_device("P100/sm_60/56sm")), std::invalid_argument);
}

TEST(Registry, AConfigReachesOnlyItsOwnTemplate) {
  const Workload workload{.shape = Dense{128, 768, 768}};
  const Device t4 = parse_device("t4");
  Schedule schedule = default_schedule(workload, parse_device("CPU/avx2/2t"));
  EXPECT_THAT(why_invalid(workload, t4, schedule), Optional(HasSubstr("not for this workload and device")));
  schedule.template_name = "dense_mma";
  EXPECT_THAT(why_invalid(workload, t4, schedule), Optional(HasSubstr("no knob 'block_k'")));
  EXPECT_THROW(make_plan(workload, t4, schedule), std::invalid_argument);
}

TEST(Registry, VariableWeightsArePackedInEachInference) {
  const Device t4 = parse_device("t4");
  const Workload workload{.shape = Dense{128, 768, 768}, .constant_weights = false};
  const Plan plan = make_plan(workload, t4, default_schedule(workload, t4));
  EXPECT_TRUE(plan.pack.empty());
  EXPECT_EQ(plan.run.at(0).kernel, "qtune_pack");
}

}  // namespace
}  // namespace qtune
