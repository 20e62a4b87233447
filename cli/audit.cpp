#include <map>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/progress.h"

namespace qtune::cli {

int execute(const AuditCommand& command, const Registry& registry) {
  using State = AuditedRecord::State;
  ProgressLine line;
  const auto [damage, records] = audit_history(command, registry, as_embedder(), line.feedback());
  line.clear();

  Json listed = Json::array();
  std::vector<std::vector<std::string>> rows{{"device", "task", "state", "time us", "now us", "reason"}};
  std::map<State, std::size_t> counts;
  for (const auto& [key, device, state, reason, time_us, now_us] : records) {
    ++counts[state];
    listed.push_back({{"device", device},
                      {"key", key},
                      {"state", name_of(state)},
                      {"reason", reason},
                      {"time_us", time_us},
                      {"now_us", number_or_null(now_us)}});
    if (state == State::exact && !now_us) continue;
    rows.push_back({device, abridged(key), std::string(name_of(state)), fixed(time_us, 1), fixed(now_us, 1), reason});
  }
  if (command.json) {
    print_json({{"damage", damage}, {"records", listed}});
  } else if (damage.empty()) {
    if (rows.size() > 1) print_table("lllrrl", rows);
    print_line(text::format("the file is sound; of {}, {} exact, {} stale and {} invalid",
                            counted(records.size(), "best record"), counts[State::exact], counts[State::stale],
                            counts[State::invalid]));
  } else {
    for (const std::string& fault : damage) print_line(fault);
  }
  if (!damage.empty()) tell("the file is damaged; restore a copy, or import an export into a new one");
  if (counts[State::invalid] > 0) tell("no lookup gives an invalid record; tune run on its task makes another");
  return damage.empty() && counts[State::invalid] == 0 ? kDone : kFailed;
}

}  // namespace qtune::cli
