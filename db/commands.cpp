#include "db/commands.h"

#include <fstream>
#include <stdexcept>
#include <utility>

#include "base/format.h"
#include "runtime/files.h"
#include "tasks/sources.h"

namespace qtune {
namespace {

Intake import_log(const ImportOptions& options, const Registry& registry) {
  autotvm::Log log = autotvm::read_log(options.file);
  if (!options.device) {
    throw std::invalid_argument("an AutoTVM log does not name its card; add --device, as in --device t4");
  }
  const std::vector<History::PeerTime> times = peer_times_of(log, *options.device);
  if (times.empty()) {
    const auto& [record, reason] = log.skipped.back();
    throw std::invalid_argument(
        text::format("'{}' has no time to import, as for {}, {}; check --device", options.file, record, reason));
  }
  const std::int64_t added = History::write(options.history, registry).add_peer_times(*options.device, times);
  return {added, std::ssize(times) - added, std::move(log.skipped)};
}

}  // namespace

History open_history(const std::optional<std::string>& named, const Registry& registry,
                     History (*read)(const std::filesystem::path&, const Registry&)) {
  if (!named && !std::filesystem::exists(kDefaultHistory)) return History::temporary(registry);
  return read(named.value_or(kDefaultHistory), registry);
}

sqlite::ResultSet query_history(const QueryOptions& options, const Registry& registry) {
  return open_history(options.history, registry, History::read_as_current).connection().query(options.query);
}

Intake merge_histories(const MergeOptions& options, const Registry& registry) {
  std::vector<History> sources;
  for (const std::string& path : options.others) {
    std::error_code missing;
    if (std::filesystem::equivalent(path, options.history, missing)) continue;
    sources.push_back(History::read_as_current(path, registry));
  }
  History history = History::write(options.history, registry);
  return merge(history, sources);
}

void write_export(const ExportOptions& options, const Registry& registry, std::ostream& out) {
  const TemporaryFolder folder;
  std::fstream lines(folder.path() / "export", std::ios::in | std::ios::out | std::ios::trunc);
  export_history(open_history(options.history, registry, History::read_as_current), options.only_best, lines);
  if (!lines.seekg(0)) throw std::runtime_error("there is no room for a temporary copy; set TMPDIR to a larger disk");
  out << lines.rdbuf();
  if (lines.peek() != EOF) out.setstate(std::ios::badbit);
}

Intake import_file(const ImportOptions& options, const Registry& registry) {
  if (first_line_of(options.file).starts_with("SQLite format")) {
    throw std::invalid_argument(text::format("'{}' is a database; use tune db merge", options.file));
  }
  if (!is_export(options.file)) {
    if (kind_of_source(options.file) == SourceKind::autotvm_log) return import_log(options, registry);
    throw std::invalid_argument(
        text::format("'{}' cannot be read, or is neither an export nor an AutoTVM log; give the file as it was written",
                     options.file));
  }
  if (options.device) throw std::invalid_argument("an export names its devices; leave out --device");
  History history = History::write(options.history, registry);
  return import_history(history, options.file);
}

}  // namespace qtune
