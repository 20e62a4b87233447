#include <nlohmann/json.hpp>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "tuner/commands/whole.h"

namespace qtune::cli {
namespace {

Json json_of(const whole::ModelManifest& manifest) {
  Json signatures = Json::array();
  for (const auto& signature : manifest.signatures) {
    signatures.push_back({{"sizes", signature.sizes},
                          {"calls", signature.calls.size()},
                          {"launches", signature.launches},
                          {"arena_bytes", signature.arena_bytes}});
  }
  return {{"weight_bytes", manifest.weight_bytes}, {"signatures", signatures}};
}

void print_model(const whole::ModelManifest& manifest) {
  const auto megabytes = [](std::int64_t bytes) { return fixed(static_cast<double>(bytes) / 1e6, 2, " MB"); };
  for (const auto& signature : manifest.signatures) {
    print_line(text::format("At '{}': {} in {} launches, an arena of {}", signature.sizes,
                            counted(signature.calls.size(), "call"), signature.launches,
                            megabytes(signature.arena_bytes)));
  }
  print_line("Weights, once loaded: " + megabytes(manifest.weight_bytes));
}

}  // namespace

int execute(const BuildCommand& command, const Registry& registry) {
  const bool is_whole = command.source.whole;
  const WholeBuildReport report =
      is_whole ? build_whole(command, registry, {tell}) : WholeBuildReport{build_kernels(command, registry, {tell})};
  const auto& [device, entries, exact, binaries, checked, written] = static_cast<const BuildReport&>(report);
  Json tasks = Json::array();
  std::vector<std::vector<std::string>> rows{{"task", "source", "checked", "reason"}};
  for (const auto& [key, answer, is_checked] : entries) {
    const std::string source(name_of(answer.source));
    rows.push_back({abridged(key), source, is_checked ? "yes" : "-", answer.reason});
    tasks.push_back({{"key", key}, {"source", source}, {"reason", answer.reason}, {"checked", is_checked}});
  }
  if (command.json) {
    Json json{
        {"device", name_of(device)}, {"tasks", tasks}, {"exact", exact}, {"binaries", binaries}, {"checked", checked}};
    if (is_whole && written) json.update(json_of(report.manifest));
    print_json(json);
  } else {
    print_table("llll", rows);
  }
  if (!written) {
    tell(text::format("--strict: no exact record for {}, so nothing was written; tune run on '{}' makes them",
                      counted(entries.size() - exact, "task"), name_of(device)));
    return kFailed;
  }
  if (!command.json) {
    print_line(text::format("For '{}': exact tasks: {} of {}; binaries that are the very ones checked: {} of {}",
                            name_of(device), exact, entries.size(), checked, binaries));
    if (is_whole) print_model(report.manifest);
  }
  return kDone;
}

}  // namespace qtune::cli
