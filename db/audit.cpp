#include "db/audit.h"

#include <algorithm>
#include <stdexcept>

#include "base/format.h"
#include "db/lookup.h"
#include "tasks/key.h"

namespace qtune {
namespace {

using State = AuditedRecord::State;

/// The view best_records names a row by its uid. SQL cannot tell whether that row's schedule is valid, so this does.
Rejection why_row_is_invalid(const History& history, const Workload& workload, const Device& device,
                             std::string_view uid, bool in_final) {
  const auto rows = history.measurements(workload, device, in_final ? History::Part::finals : History::Part::all);
  const auto row = std::ranges::find(rows, uid, &Measurement::uid);
  if (row == rows.end()) return "its time or its status makes no sense";
  return history.registry().why_invalid(workload, device, row->schedule);
}

/// Raises `record` from invalid to exact or stale if a lookup agrees, and otherwise gives it a reason.
void judge(AuditedRecord& record, const History& history, const CompilerFor& compiler_for, std::string_view uid,
           bool in_final) try {
  const Workload workload = parse_key(record.key, history.registry().operators());
  const Device device = parse_device(record.device);
  if (const Rejection reason = why_row_is_invalid(history, workload, device, uid, in_final)) {
    record.reason = *reason;
    return;
  }
  const Answer answer = lookup(history, workload, device, compiler_for(device));
  if (answer.source == Source::exact) record.state = State::exact;
  if (answer.source == Source::stale) record.state = State::stale;
  record.reason = answer.reason;
  record.time_us = answer.time_us.value_or(record.time_us);
} catch (const std::invalid_argument& error) {
  record.reason = error.what();
}

}  // namespace

std::vector<std::string> damage_of(const History& history) {
  std::vector<std::string> faults;
  try {
    history.connection().run("PRAGMA main.integrity_check(20)", {}, [&](const sqlite::Row& row) {
      if (row.view(0) != "ok") faults.push_back(row.text(0));
    });
    history.connection().run(
        R"(SELECT "table", parent, count(*) FROM pragma_foreign_key_check(NULL, 'main') GROUP BY 1, 2)", {},
        [&](const sqlite::Row& row) {
          faults.push_back(
              text::format("{} of {} refer to rows that {} lacks", row.integer(2), row.view(0), row.view(1)));
        });
  } catch (const std::invalid_argument& error) {
    faults.emplace_back(error.what());
  }
  return faults;
}

std::string_view name_of(State state) {
  if (state == State::exact) return "exact";
  return state == State::stale ? "stale" : "invalid";
}

std::vector<AuditedRecord> audit_records(const History& history, const CompilerFor& compiler_for) {
  std::vector<AuditedRecord> records;
  history.connection().run(
      "SELECT key, device, time_us, uid, kind FROM best_records ORDER BY device, key", {}, [&](const sqlite::Row& row) {
        AuditedRecord record{
            .key = row.text(0), .device = row.text(1), .state = State::invalid, .time_us = row.real(2)};
        judge(record, history, compiler_for, row.view(3), row.view(4) == "final");
        records.push_back(std::move(record));
      });
  return records;
}

}  // namespace qtune
