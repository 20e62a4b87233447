// Checks of a history that need no device.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "db/history.h"

namespace qtune {

/// What SQLite finds wrong with the file's pages, indexes and references.
std::vector<std::string> damage_of(const History& history);

/// A task's best record on a device, held against this build and its compiler.
struct AuditedRecord {
  std::string key;
  std::string device;
  enum class State { exact, stale, invalid } state;
  std::string reason;
  double time_us;
  std::optional<double> now_us;  // if the audit has timed the record again
};

std::string_view name_of(AuditedRecord::State state);

/// The identity of the compiler that would build a device's kernels now, if there is one.
using CompilerFor = std::function<std::optional<std::string>(const Device&)>;

/// `history` is one that History::read_as_current opened. A valid record is exact or stale as a lookup would say.
std::vector<AuditedRecord> audit_records(const History& history, const CompilerFor& compiler_for);

}  // namespace qtune
