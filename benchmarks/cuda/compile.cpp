// bench_nvrtc COUNT TASKS...: compiles that many random candidates of those files' tasks for the T4, and prints the
// processor time of one and how many spill. It needs no GPU.
#include <algorithm>
#include <ctime>
#include <iostream>
#include <numeric>
#include <random>

#include "base/format.h"
#include "runtime/compiler.h"
#include "tasks/key.h"
#include "tasks/tasks_file.h"
#include "templates/registry.h"

namespace qtune::bench {
namespace {

Schedule random_schedule(const Workload& workload, const Device& device, std::mt19937_64& random) {
  const std::vector<const Template*> templates = built_in_registry().templates_for(workload, device);
  const Template& chosen = *templates[random() % templates.size()];
  const Space space = chosen.space(workload, device);
  for (;;) {
    if (const auto config = space.at(random() % space.combinations())) return {chosen.name, *config};
  }
}

/// ptxas says of each kernel "N bytes stack frame, N bytes spill stores".
bool spills(const std::string& log) {
  for (std::size_t at = 0; (at = log.find(" bytes spill stores", at + 1)) != std::string::npos;) {
    if (log.compare(at - 2, 2, " 0") != 0) return true;
  }
  return false;
}

void sample(int count, const TaskList& list) {
  const Device device = parse_device("t4");
  const std::unique_ptr<Compiler> compiler = open_compiler(device);
  std::mt19937_64 random(count);
  std::vector<double> seconds;
  int spilling = 0;
  for (int i = 0; i < count; ++i) {
    const Workload& workload = list.tasks()[random() % list.tasks().size()].workload;
    const Schedule schedule = random_schedule(workload, device, random);
    const Plan plan = built_in_registry().make_plan(workload, device, schedule);
    const std::clock_t start = std::clock();
    const Binary binary = compiler->compile(plan.program);
    seconds.push_back(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    if (!spills(binary.log)) continue;
    ++spilling;
    std::cerr << "spills: " << key_of(workload) << " " << to_string(schedule) << '\n';
  }
  std::ranges::sort(seconds);
  std::cout << text::format("{}, {} candidates: mean {:.2f} s, median {:.2f} s, 90% within {:.2f} s; {} spill\n",
                            compiler->identity(), count, std::reduce(seconds.begin(), seconds.end()) / count,
                            seconds[count / 2], seconds[count * 9 / 10], spilling);
}

}  // namespace
}  // namespace qtune::bench

int main(int argc, char** argv) try {
  qtune::TaskList all;
  for (int i = 2; i < argc; ++i) {
    const qtune::TaskList list = qtune::read_tasks_file(argv[i]);
    for (const qtune::Task& task : list.tasks()) all.add(task);
  }
  const int count = all.tasks().empty() ? 0 : std::stoi(argv[1]);
  if (count < 1) throw std::invalid_argument("give a count and tasks files, as in 100 benchmarks/tasks/*.json");
  qtune::bench::sample(count, all);
} catch (const std::exception& error) {
  std::cerr << "bench_nvrtc: " << error.what() << '\n';
  return 1;
}
