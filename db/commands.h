// The commands that need only a history: tune db sql, merge, export and import.
#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "db/exchange/exchange.h"

namespace qtune {

inline constexpr const char* kDefaultHistory = "qtune.db";

/// Opens the history that --db names, or else the default one. A missing default history is empty, and a missing named
/// one is std::invalid_argument.
History open_history(const std::optional<std::string>& named, const Registry& registry,
                     History (*read)(const std::filesystem::path&, const Registry&) = History::read);

struct QueryOptions {
  std::optional<std::string> history;
  std::string query;
};

/// Reads the whole result and closes the history, so that a slow reader of the rows cannot keep a tuner from writing.
sqlite::ResultSet query_history(const QueryOptions& options, const Registry& registry);

struct MergeOptions {
  std::string history = kDefaultHistory;
  std::vector<std::string> others;
};

Intake merge_histories(const MergeOptions& options, const Registry& registry);

struct ExportOptions {
  std::optional<std::string> history;
  bool only_best = false;
};

/// Closes the history before it writes to `out`, for the same reason as query_history. Sets `out`'s badbit if the
/// stream takes only a part.
void write_export(const ExportOptions& options, const Registry& registry, std::ostream& out);

struct ImportOptions {
  std::string history = kDefaultHistory;
  std::string file;              // an export, or an AutoTVM log
  std::optional<Device> device;  // on which the log was measured
};

Intake import_file(const ImportOptions& options, const Registry& registry);

}  // namespace qtune
