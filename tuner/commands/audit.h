// tune db audit.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/audit.h"
#include "tuner/commands/devices.h"

namespace qtune {

struct AuditOptions {
  std::optional<std::string> history;

  /// Checks and times each valid record of the chosen device in a final with its default. The history keeps that final,
  /// so a record that fails is no longer given, and a stale one becomes fresh.
  bool run = false;
  TargetChoice choice;
};

struct AuditReport {
  std::vector<std::string> damage;
  std::vector<AuditedRecord> records;  // none if the file is damaged
};

AuditReport audit_history(const AuditOptions& options, const Registry& registry, const Embedder& embedder,
                          const Feedback& feedback);

}  // namespace qtune
