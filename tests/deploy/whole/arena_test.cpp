#include "deploy/whole/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace qtune::whole {
namespace {

constexpr std::int64_t kAlignment = 64;

TEST(Arena, BuffersThatAreAliveTogetherShareNoByte) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<Lifetime> buffers(random() % 40);
    for (Lifetime& buffer : buffers) {
      const std::size_t first = random() % 20;
      buffer = {static_cast<std::int64_t>(random() % 1000), first, first + random() % 6};
    }
    const ArenaPlan plan = plan_arena(buffers, kAlignment);
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      ASSERT_EQ(plan.offsets[i] % kAlignment, 0);
      ASSERT_LE(plan.offsets[i] + buffers[i].bytes, plan.bytes);
      for (std::size_t j = 0; j < i; ++j) {
        const bool meet = std::max(buffers[i].first_call, buffers[j].first_call) <=
                          std::min(buffers[i].last_call, buffers[j].last_call);
        const bool overlap = std::max(plan.offsets[i], plan.offsets[j]) <
                             std::min(plan.offsets[i] + buffers[i].bytes, plan.offsets[j] + buffers[j].bytes);
        ASSERT_FALSE(meet && overlap) << "round " << round << ", buffers " << i << " and " << j;
      }
    }
  }
}

/// A planner that looked at every pair would not finish.
TEST(Arena, ALongChainNeedsOnlyWhatIsAliveAtOnce) {
  constexpr std::size_t kCalls = 200'000;
  std::vector<Lifetime> buffers{{64, 0, kCalls}};  // a mask, which every layer reads
  for (std::size_t call = 0; call < kCalls; ++call) buffers.push_back({call % 2 == 0 ? 4096 : 1024, call, call + 1});
  EXPECT_EQ(plan_arena(buffers, kAlignment).bytes, 4096 + 1024 + 64);
}

}  // namespace
}  // namespace qtune::whole
