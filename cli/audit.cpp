#include "db/audit.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/lookup_flags.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/waiting.h"
#include "tuner/interrupt.h"
#include "tuner/retime.h"

namespace qtune::cli {
namespace {

using State = AuditedRecord::State;

std::vector<AuditedRecord> audit_with_compilers(const History& history) {
  std::map<std::string, std::optional<std::string>> compilers;  // by architecture, since asking one takes a while
  return audit_records(history, [&](const Device& device) {
    const auto [entry, is_new] = compilers.try_emplace(architecture_of(device));
    if (is_new) entry->second = compiler_for(device);
    return entry->second;
  });
}

/// Gives the new times, by position. A record that fails becomes invalid.
std::map<std::size_t, double> run_again(const Audit& command, std::vector<AuditedRecord>& records) {
  catch_interrupts();
  Worker worker({.command = own_worker_command(), .choice = command.choice, .on_waiting = wait_until(Seconds::max())});
  const std::string device = name_of(worker.station().device);
  if (std::ranges::find(records, device, &AuditedRecord::device) == records.end()) {
    throw std::invalid_argument(text::format(
        "the history has no record of '{}' to run; give the --target, --threads and --max-isa that it was tuned with",
        device));
  }
  History history = History::write(command.history.value_or(kDefaultHistory));
  std::map<std::size_t, double> times_us;
  ProgressLine line;
  retime(records, worker, history, [&](std::size_t position, const Outcome& outcome) {
    AuditedRecord& record = records[position];
    const bool ok = outcome.status == Status::ok;
    record.state = ok ? State::exact : State::invalid;
    record.reason = ok ? "" : text::format("{}: {}", name_of(outcome.status), outcome.message);
    if (ok) times_us[position] = outcome.time_us;
    line.show(static_cast<double>(position + 1) / static_cast<double>(records.size()), record.key);
  });
  return times_us;
}

}  // namespace

int execute(const Audit& command) {
  const History history = open_history(command.history, History::read_as_current);
  const std::vector<std::string> damage = damage_of(history);
  std::vector<AuditedRecord> records = damage.empty() ? audit_with_compilers(history) : std::vector<AuditedRecord>();
  const auto times_us = command.run && damage.empty() ? run_again(command, records) : std::map<std::size_t, double>();

  Json listed = Json::array();
  std::vector<std::vector<std::string>> rows{{"device", "task", "state", "time us", "now us", "reason"}};
  std::map<State, std::size_t> counts;
  for (std::size_t i = 0; const auto& [key, device, state, reason, time_us] : records) {
    const auto now_us = times_us.contains(i) ? std::optional(times_us.at(i)) : std::nullopt;
    ++i, ++counts[state];
    listed.push_back({{"device", device},
                      {"key", key},
                      {"state", name_of(state)},
                      {"reason", reason},
                      {"time_us", time_us},
                      {"now_us", now_us ? Json(*now_us) : Json()}});
    if (state == State::exact && !now_us) continue;
    rows.push_back({device, key, std::string(name_of(state)), fixed(time_us, 1), fixed(now_us, 1), reason});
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
