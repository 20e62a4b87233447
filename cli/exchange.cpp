// tune db merge, export and import.
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace qtune::cli {
namespace {

void print_intake(const Intake& intake, bool json) {
  Json skipped = Json::array();
  for (const auto& [record, reason] : intake.skipped) {
    tell(text::format("skipped {}: {}", record, reason));
    skipped.push_back({{"record", record}, {"reason", reason}});
  }
  if (json) {
    print_json({{"added", intake.added}, {"known", intake.known}, {"skipped", skipped}});
  } else {
    print_line(
        text::format("added {}; the history had {} already", counted(intake.added, "measurement"), intake.known));
  }
}

}  // namespace

int execute(const MergeCommand& command, const Registry& registry) {
  print_intake(merge_histories(command, registry), command.json);
  return kDone;
}

int execute(const ExportOptions& command, const Registry& registry) {
  write_export(command, registry, std::cout);
  return kDone;
}

int execute(const ImportCommand& command, const Registry& registry) {
  ImportOptions options = command;
  if (command.device_name) options.device = device_of(command.device_name, command.choice);
  print_intake(import_file(options, registry), command.json);
  return kDone;
}

}  // namespace qtune::cli
