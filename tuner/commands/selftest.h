// tune selftest.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/feedback.h"
#include "tuner/measure/selftest.h"

namespace qtune {

struct SelftestOptions {
  TargetChoice choice;
  std::optional<std::string> architecture;  // an older one than the GPU's, such as sm_75
  int cases = 4;                            // for each template
  std::uint32_t seed = 0;
};

struct SelftestSummary : SelftestReport {
  std::vector<Device> devices;
};

/// Kernels run in this process, and a bad one can end it. So each case gets a notice before it runs, and `on_failure`
/// hears of a failure before the next case runs.
SelftestSummary run_selftest(const SelftestOptions& options, const Registry& registry, const Feedback& feedback,
                             const std::function<void(const SelftestFailure&)>& on_failure);

}  // namespace qtune
