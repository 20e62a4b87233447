#include "base/format.h"
#include "tasks/key.h"
#include "tuner/commands/commands.h"

namespace qtune {

SelftestSummary run_selftest(const SelftestOptions& options, const Registry& registry, const Feedback& feedback,
                             const std::function<void(const SelftestFailure&)>& on_failure) {
  const std::optional<int> sm = options.architecture ? std::optional(parse_sm(*options.architecture)) : std::nullopt;
  SelftestSummary summary;
  summary.devices = devices_to_test(choose_device(options.choice), sm);
  std::size_t reported = 0;
  const auto report_new_failures = [&] {
    for (; reported < summary.failures.size(); ++reported) on_failure(summary.failures[reported]);
  };
  for (const Device& device : summary.devices) {
    feedback.notice(text::format("testing '{}'", name_of(device)));
    const std::vector<SelftestCase> cases = sample_cases(registry, device, options.cases, options.seed);
    run_cases(registry, device, cases, summary, [&](const SelftestCase& test) {
      report_new_failures();
      feedback.notice(text::format("{} {}", key_of(test.workload), to_string(test.schedule)));
    });
  }
  report_new_failures();
  return summary;
}

}  // namespace qtune
