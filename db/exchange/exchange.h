// Moving measurements between histories. What adds to one adds all or nothing, and nothing twice.
#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <vector>

#include "db/history.h"
#include "formats/autotvm/log.h"

namespace qtune {

/// Of measurements and peers' times.
struct Intake {
  std::int64_t added = 0;
  std::int64_t known = 0;        // the history had them already
  std::vector<Skipped> skipped;  // records of an AutoTVM log that have no time for the device
};

/// Here and in an export, the source is one that History::read_as_current opened.
Intake merge(History& into, const std::vector<History>& sources);

/// Sorted JSON lines. With `only_best`, the measurements are just those that decide each task's best.
void export_history(const History& history, bool only_best, std::ostream& out);

/// Whether the file begins as an export does.
bool is_export(const std::filesystem::path& path);

Intake import_history(History& into, const std::filesystem::path& path);

/// Takes the log's times for that kind of device as a peer's, and moves its other records to `log.skipped`.
std::vector<History::PeerTime> peer_times_of(autotvm::Log& log, const Device& device);

}  // namespace qtune
