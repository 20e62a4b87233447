#include <nlohmann/json.hpp>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace qtune::cli {

int execute(const BuildCommand& command, const Registry& registry) {
  const auto [device, entries, exact, binaries, checked, written] = build_kernels(command, registry, {tell});
  Json tasks = Json::array();
  std::vector<std::vector<std::string>> rows{{"task", "source", "checked", "reason"}};
  for (const auto& [key, answer, is_checked] : entries) {
    const std::string source(name_of(answer.source));
    rows.push_back({key, source, is_checked ? "yes" : "-", answer.reason});
    tasks.push_back({{"key", key}, {"source", source}, {"reason", answer.reason}, {"checked", is_checked}});
  }
  if (command.json) {
    print_json({{"device", name_of(device)},
                {"tasks", tasks},
                {"exact", exact},
                {"binaries", binaries},
                {"checked", checked}});
  } else {
    print_table("llll", rows);
  }
  if (!written) {
    tell(text::format("--strict: no exact record for {}, so nothing was written; tune run on '{}' makes them",
                      counted(entries.size() - exact, "task"), name_of(device)));
    return kFailed;
  }
  if (!command.json) {
    print_line(text::format("For '{}': exact tasks: {} of {}; binaries that are the very ones checked: {} of {}",
                            name_of(device), exact, entries.size(), checked, binaries));
  }
  return kDone;
}

}  // namespace qtune::cli
