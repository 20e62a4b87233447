// tune db merge, export and import.
#include "db/exchange/exchange.h"

#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "runtime/files.h"
#include "tasks/sources.h"
#include "base/format.h"
#include "cli/commands.h"
#include "cli/lookup_flags.h"
#include "cli/output.h"

namespace qtune::cli {
namespace {

int report(const Intake& intake, const std::vector<Skipped>& skipped, bool json) {
  Json listed = Json::array();
  for (const auto& [record, reason] : skipped) {
    tell(text::format("skipped {}: {}", record, reason));
    listed.push_back({{"record", record}, {"reason", reason}});
  }
  if (json) {
    print_json({{"added", intake.added}, {"known", intake.known}, {"skipped", listed}});
  } else {
    print_line(
        text::format("added {}; the history had {} already", counted(intake.added, "measurement"), intake.known));
  }
  return kDone;
}

int import_log(const Import& command) {
  autotvm::Log log = autotvm::read_log(command.file);
  if (!command.device)
    throw std::invalid_argument("an AutoTVM log does not name its card; add --device, as in --device t4");
  const Device device = device_of(command.device, command.choice);
  const std::vector<History::PeerTime> times = peer_times_of(log, device);
  if (times.empty()) {
    const auto& [record, reason] = log.skipped.back();
    throw std::invalid_argument(
        text::format("'{}' has no time to import, as for {}, {}; check --device", command.file, record, reason));
  }
  const std::int64_t added = History::write(command.history).add_peer_times(device, times);
  return report({added, std::ssize(times) - added}, log.skipped, command.json);
}

}  // namespace

int execute(const Merge& command) {
  std::vector<History> sources;
  for (const std::string& path : command.others) {
    std::error_code missing;
    if (!std::filesystem::equivalent(path, command.history, missing)) sources.push_back(History::read_as_current(path));
  }
  History history = History::write(command.history);
  return report(merge(history, sources), {}, command.json);
}

int execute(const Export& command) {
  // By way of a file: a pager at the other end must not keep a tuner from writing.
  const TemporaryFolder folder;
  std::fstream lines(folder.path() / "export", std::ios::in | std::ios::out | std::ios::trunc);
  export_history(open_history(command.history, History::read_as_current), command.only_best, lines);
  if (!lines.seekg(0)) throw std::runtime_error("there is no room for a temporary copy; set TMPDIR to a larger disk");
  std::cout << lines.rdbuf();
  if (lines.peek() != EOF) std::cout.setstate(std::ios::badbit);
  return kDone;
}

int execute(const Import& command) {
  if (first_line_of(command.file).starts_with("SQLite format")) {
    throw std::invalid_argument(text::format("'{}' is a database; use tune db merge", command.file));
  }
  if (!is_export(command.file)) {
    if (kind_of_source(command.file) == SourceKind::autotvm_log) return import_log(command);
    throw std::invalid_argument(
        text::format("'{}' cannot be read, or is neither an export nor an AutoTVM log; give the file as it was written",
                     command.file));
  }
  if (command.device) throw std::invalid_argument("an export names its devices; leave out --device");
  History history = History::write(command.history);
  return report(import_history(history, command.file), {}, command.json);
}

}  // namespace qtune::cli
