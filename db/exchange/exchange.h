// Moving measurements between histories. A merge or an import adds all of its rows or none, and no row twice.
#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <vector>

#include "db/history.h"
#include "formats/autotvm/log.h"

namespace qtune {

/// What a merge or an import did. The counts cover measurements and peers' times.
struct Intake {
  std::int64_t added = 0;
  std::int64_t known = 0;        // the history had them already
  std::vector<Skipped> skipped;  // records of an AutoTVM log that have no time for the device
};

/// The sources of a merge, like the history of an export, must be opened with History::read_as_current.
Intake merge(History& into, const std::vector<History>& sources);

/// Sorted JSON lines. With `only_best`, the measurements are just those that decide each task's best.
void export_history(const History& history, bool only_best, std::ostream& out);

/// Whether the file begins as an export does.
bool is_export(const std::filesystem::path& path);

Intake import_history(History& into, const std::filesystem::path& path);

/// Takes the log's times for that kind of device as a peer's, and moves its other records to `log.skipped`.
std::vector<History::PeerTime> peer_times_of(autotvm::Log& log, const Device& device);

}  // namespace qtune
