#include <map>
#include <set>

#include "base/format.h"
#include "deploy/emit/folder.h"
#include "runtime/compile_cache.h"
#include "runtime/hash.h"
#include "tasks/key.h"
#include "tuner/commands/commands.h"
#include "tuner/measure/compile_queue.h"

namespace qtune {
namespace {

void compile(aot::Build& build, const Compiler& compiler) {
  CompileQueue queue(compiler);
  std::map<std::string, std::shared_future<Binary>> binary_by_program;
  for (const aot::BuiltKernel& kernel : build.kernels) {
    std::shared_future<Binary>& binary = binary_by_program[hash_of(kernel.plan.program)];
    if (!binary.valid()) binary = queue.submit(kernel.plan.program);
  }
  for (aot::BuiltKernel& kernel : build.kernels) {
    try {
      kernel.binary = binary_by_program.at(hash_of(kernel.plan.program)).get();
    } catch (const CompileError& error) {
      throw std::runtime_error(text::format("{} refuses {} for {}; try another compiler. Its log: {:.400}",
                                            build.compiler, to_string(kernel.answer.schedule),
                                            key_of(kernel.task.workload), error.what()));
    }
  }
}

BuildReport report_of(const aot::Build& build, bool written) {
  BuildReport report{.device = build.device, .written = written};
  std::set<std::string> binaries;
  std::set<std::string> checked;
  for (const aot::BuiltKernel& kernel : build.kernels) {
    report.entries.push_back({key_of(kernel.task.workload), kernel.answer, aot::was_checked(kernel)});
    if (kernel.answer.source == Source::exact) ++report.exact;
    if (!kernel.binary.code.empty()) binaries.insert(aot::binary_hash_of(kernel));
    if (aot::was_checked(kernel)) checked.insert(aot::binary_hash_of(kernel));
  }
  report.binaries = binaries.size();
  report.checked = checked.size();
  return report;
}

}  // namespace

BuildReport build_kernels(const BuildOptions& options, const Registry& registry, const Feedback& feedback) {
  aot::check_name(options.name);
  const History history = open_history(options.history, registry);
  const Device device = device_of(options.device, options.choice);
  auto [list, in_use] = load_tasks(options.source, feedback);
  in_use.emplace_back(options.history.value_or(kDefaultHistory));
  aot::check_folder(options.output, options.name, in_use);
  const auto compiler = with_cache(open_compiler(device), cache_settings_from_environment());

  aot::Build build = aot::plan_build(options.name, list, history, device, compiler->identity());
  BuildReport planned = report_of(build, /*written=*/false);
  if (options.strict && planned.exact < planned.entries.size()) return planned;
  if (!build.skipped.empty()) {
    feedback.notice(text::format("{} skipped, and left without a kernel; tune extract says why",
                                 counted(build.skipped.size(), "int8 node")));
  }
  compile(build, *compiler);
  aot::write_build(build, options.output, in_use);
  return report_of(build, /*written=*/true);
}

}  // namespace qtune
