#include "tuner/measure/selftest.h"

#include <nlohmann/json.hpp>

#include "tasks/key.h"
#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace qtune::cli {

int execute(const Selftest& command) {
  const std::optional<int> sm = command.architecture ? std::optional(parse_sm(*command.architecture)) : std::nullopt;
  SelftestReport report;
  // Failures are printed as they come, since a later case may end the process, and so may a time limit.
  std::size_t printed = 0;
  const auto print_new_failures = [&] {
    while (!command.json && printed < report.failures.size()) {
      const auto& [device, test, message] = report.failures[printed++];
      print_line(text::format("FAILED on '{}': {} {}: {}", name_of(device), key_of(test.workload),
                              to_string(test.schedule), message));
    }
  };
  Json devices = Json::array();
  for (const Device& device : devices_to_test(choose_device(command.choice), sm)) {
    devices.push_back(name_of(device));
    tell(text::format("testing '{}'", name_of(device)));
    run_cases(device, sample_cases(device, command.cases, command.seed), report, [&](const SelftestCase& test) {
      print_new_failures();
      tell(text::format("{} {}", key_of(test.workload), to_string(test.schedule)));
    });
  }
  print_new_failures();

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
