#include "tuner/commands/compile.h"

#include <fstream>
#include <map>
#include <set>

#include "base/format.h"
#include "runtime/hash.h"
#include "tasks/key.h"
#include "tuner/measure/compile_queue.h"

namespace qtune {

void compile_kernels(aot::Build& build, const Compiler& compiler) {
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

void require_own_layout(const SourceOptions& source) {
  if (source.layout.empty() || parse_layout(source.layout) == Layout::nhwc) return;
  throw std::invalid_argument("--whole keeps images in the layout nhwc throughout; leave out --layout");
}

std::string hash_of_files(const Paths& files) {
  std::string hash = hash_of(std::vector<std::string_view>());
  std::string chunk(1 << 20, '\0');
  for (const std::filesystem::path& path : files) {
    std::ifstream file(path, std::ios::binary);
    while (file.read(chunk.data(), std::ssize(chunk)).gcount() > 0) {
      hash = hash_of({hash, std::string_view(chunk).substr(0, file.gcount())});
    }
  }
  return hash;
}

}  // namespace qtune
