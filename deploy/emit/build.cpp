#include "deploy/emit/build.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <tuple>

#include "base/format.h"
#include "deploy/library/sizes.h"
#include "runtime/hash.h"
#include "tasks/key.h"
#include "templates/registry.h"

namespace qtune::aot {
namespace {

Workload without_sizes(const Workload& workload) {
  return resized(workload, {.batch = 1, .heads = 1, .m = 1, .n = 1, .k = 1});
}

auto sizes_of(const Kernel* kernel) {
  const Arguments sizes = arguments_of(kernel->task.workload);
  return std::tuple(sizes.batch, sizes.heads, sizes.m, sizes.n, sizes.k);
}

}  // namespace

void check_name(const std::string& name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789_";
  // One letter would give X_OK, which is POSIX's.
  if (name.size() < 2 || name.size() > 100 || name[0] < 'a' || name.find_first_not_of(kLetters) != std::string::npos) {
    throw std::invalid_argument(text::format(
        "'{}' cannot name a build; give 2 to 100 of a-z, 0-9 and _, starting with a letter, as in bert_base", name));
  }
  if (name == "qtune") throw std::invalid_argument("the name 'qtune' is that of the library's symbols; give another");
}

Build plan_build(const std::string& name, const TaskList& list, const History& history, const Device& device,
                 const std::string& compiler) {
  check_name(name);
  if (list.tasks().empty()) throw std::invalid_argument("there is no task to build; tune extract says why");
  Build build{name, device, compiler};
  build.skipped = list.skipped();
  for (const Task& task : list.tasks()) {
    Kernel& kernel = build.kernels.emplace_back(task);
    kernel.answer = lookup(history, task.workload, device, compiler);
    kernel.plan = history.registry().make_plan(task.workload, device, kernel.answer.schedule);
  }
  return build;
}

std::string binary_hash_of(const Kernel& kernel) { return hash_of({std::string_view(kernel.binary.code)}); }

bool was_checked(const Kernel& kernel) { return kernel.answer.binary_hash == binary_hash_of(kernel); }

std::vector<Launcher> launchers_of(const Build& build) {
  std::vector<Launcher> launchers;
  std::map<std::string, std::size_t> position_by_key;
  for (const Kernel& kernel : build.kernels) {
    const auto [entry, is_new] = position_by_key.emplace(key_of(without_sizes(kernel.task.workload)), launchers.size());
    if (is_new) launchers.emplace_back();
    launchers[entry->second].push_back(&kernel);
  }
  for (Launcher& launcher : launchers) std::ranges::sort(launcher, {}, sizes_of);
  return launchers;
}

const Kernel* nearest_kernel(const Build& build, const Workload& workload) {
  const Arguments wanted = arguments_of(workload);
  const auto distance = [&](const Kernel* kernel) {
    const Arguments built = arguments_of(kernel->task.workload);
    double larger = 1;
    double smaller = 1;
    for (const auto& [name, size] : run_time_sizes(op_of(workload))) {
      larger *= static_cast<double>(std::max(wanted.*size, built.*size));
      smaller *= static_cast<double>(std::min(wanted.*size, built.*size));
    }
    return larger / smaller;
  };
  for (const Launcher& launcher : launchers_of(build)) {
    if (without_sizes(launcher.front()->task.workload) != without_sizes(workload)) continue;
    return std::ranges::min(launcher, {}, distance);
  }
  return nullptr;
}

}  // namespace qtune::aot
