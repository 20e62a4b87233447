#include <nlohmann/json.hpp>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "tasks/key.h"

namespace qtune::cli {

int execute(const BestCommand& command, const Registry& registry) {
  const auto [device, entries] = look_up_tasks(command, registry, {tell});
  Json tasks = Json::array();
  std::vector<std::vector<std::string>> rows{{"task", "source", "time us", "schedule", "reason"}};
  std::size_t inexact = 0;
  for (const auto& [task, answer] : entries) {
    const auto& [source, reason, schedule, time_us, binary_hash] = answer;
    inexact += source == Source::exact ? 0 : 1;
    rows.push_back({abridged(key_of(task.workload)), std::string(name_of(source)), fixed(time_us, 1),
                    to_string(schedule), reason});
    tasks.push_back({{"key", key_of(task.workload)},
                     {"source", name_of(source)},
                     {"reason", reason},
                     {"template", schedule.template_name},
                     {"config", schedule.config},
                     {"time_us", number_or_null(time_us)}});
  }
  if (command.json) {
    print_json({{"device", name_of(device)}, {"tasks", tasks}});
  } else {
    tell(text::format("for '{}'", name_of(device)));
    print_table("llrll", rows);
  }
  if (!command.strict || inexact == 0) return kDone;
  tell(text::format("--strict: no exact record for {}; tune run on '{}' makes them", counted(inexact, "task"),
                    name_of(device)));
  return kFailed;
}

}  // namespace qtune::cli
