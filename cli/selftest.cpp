#include <nlohmann/json.hpp>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "tasks/key.h"

namespace qtune::cli {

int execute(const SelftestCommand& command, const Registry& registry) {
  const SelftestSummary report = run_selftest(command, registry, {tell}, [&](const SelftestFailure& failure) {
    if (command.json) return;
    print_line(text::format("FAILED on '{}': {} {}: {}", name_of(failure.device), key_of(failure.test.workload),
                            to_string(failure.test.schedule), failure.message));
  });

  Json devices = Json::array();
  for (const Device& device : report.devices) devices.push_back(name_of(device));
  Json failures = Json::array();
  for (const auto& [device, test, message] : report.failures) {
    failures.push_back({{"device", name_of(device)},
                        {"key", key_of(test.workload)},
                        {"template", test.schedule.template_name},
                        {"config", test.schedule.config},
                        {"message", message}});
  }
  if (command.json) {
    print_json({{"devices", devices}, {"passed", report.passed}, {"failures", failures}});
  } else {
    print_line(text::format("{} passed, {} failed", report.passed, report.failures.size()));
  }
  return report.failures.empty() ? kDone : kFailed;
}

}  // namespace qtune::cli
