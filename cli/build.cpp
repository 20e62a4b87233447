#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "deploy/emit/folder.h"
#include "runtime/compile_cache.h"
#include "runtime/hash.h"
#include "tasks/key.h"
#include "base/format.h"
#include "cli/commands.h"
#include "cli/lookup_flags.h"
#include "cli/output.h"
#include "tuner/measure/compile_queue.h"

namespace qtune::cli {
namespace {

void compile(aot::Build& build, const Compiler& compiler) {
  CompileQueue queue(compiler);
  std::map<std::string, std::shared_future<Binary>> binary_by_program;
  for (const aot::Kernel& kernel : build.kernels) {
    std::shared_future<Binary>& binary = binary_by_program[hash_of(kernel.plan.program)];
    if (!binary.valid()) binary = queue.submit(kernel.plan.program);
  }
  for (aot::Kernel& kernel : build.kernels) {
    try {
      kernel.binary = binary_by_program.at(hash_of(kernel.plan.program)).get();
    } catch (const CompileError& error) {
      throw std::runtime_error(text::format("{} refuses {} for {}; try another compiler. Its log: {:.400}",
                                            build.compiler, to_string(kernel.answer.schedule),
                                            key_of(kernel.task.workload), error.what()));
    }
  }
}

struct Tally {
  std::size_t exact = 0;
  std::set<std::string> binaries;
  std::set<std::string> checked;
};

Tally tally_of(const aot::Build& build) {
  Tally tally;
  for (const aot::Kernel& kernel : build.kernels) {
    tally.exact += kernel.answer.source == Source::exact ? 1 : 0;
    if (!kernel.binary.code.empty()) tally.binaries.insert(aot::binary_hash_of(kernel));
    if (aot::was_checked(kernel)) tally.checked.insert(aot::binary_hash_of(kernel));
  }
  return tally;
}

void report(const aot::Build& build, bool json) {
  Json tasks = Json::array();
  std::vector<std::vector<std::string>> rows{{"task", "source", "checked", "reason"}};
  for (const aot::Kernel& kernel : build.kernels) {
    const std::string key = key_of(kernel.task.workload);
    const std::string source(name_of(kernel.answer.source));
    const bool checked = aot::was_checked(kernel);
    rows.push_back({key, source, checked ? "yes" : "-", kernel.answer.reason});
    tasks.push_back({{"key", key}, {"source", source}, {"reason", kernel.answer.reason}, {"checked", checked}});
  }
  const auto [exact, binaries, checked] = tally_of(build);
  if (json) {
    print_json({{"device", name_of(build.device)},
                {"tasks", tasks},
                {"exact", exact},
                {"binaries", binaries.size()},
                {"checked", checked.size()}});
    return;
  }
  print_table("llll", rows);
  if (binaries.empty()) return;
  print_line(text::format("For '{}': exact tasks: {} of {}; binaries that are the very ones checked: {} of {}",
                          name_of(build.device), exact, build.kernels.size(), checked.size(), binaries.size()));
}

}  // namespace

int execute(const Build& command) {
  aot::check_name(command.name);
  const History history = open_history(command.history);
  const Device device = device_of(command.device, command.choice);
  auto [list, in_use] = load_tasks(command.source);
  in_use.emplace_back(command.history.value_or(kDefaultHistory));
  aot::check_folder(command.output, command.name, in_use);
  const auto compiler = with_cache(open_compiler(device), cache_settings_from_environment());

  aot::Build build = aot::plan_build(command.name, list, history, device, compiler->identity());
  const std::size_t inexact = build.kernels.size() - tally_of(build).exact;
  if (command.strict && inexact > 0) {
    report(build, command.json);
    tell(text::format("--strict: no exact record for {}, so nothing was written; tune run on '{}' makes them",
                      counted(inexact, "task"), name_of(device)));
    return kFailed;
  }
  if (!build.skipped.empty()) {
    tell(text::format("{} skipped, and left without a kernel; tune extract says why",
                      counted(build.skipped.size(), "int8 node")));
  }
  compile(build, *compiler);
  aot::write_build(build, command.output, in_use);
  report(build, command.json);
  return kDone;
}

}  // namespace qtune::cli
