// check_build DIR TASKS.json: compiles what tune build wrote, and holds it against the reference on each task of the
// file, whose run-time sizes need not be the built ones. Launchers are found by the names of the tasks' nodes.
#include <iostream>

#include "deploy/emit/manifest.h"
#include "runtime/cpu/cpu_backend.h"
#include "runtime/cuda/cuda_backend.h"
#include "tasks/key.h"
#include "tasks/tasks_file.h"
#include "tests/deploy/emit/launchers.h"

int main(int argc, char** argv) try {
  using namespace qtune;
  if (argc != 3) throw std::invalid_argument("usage: check_build DIR TASKS.json");
  const TaskList list = read_tasks_file(argv[2]);
  const Device device = aot::read_manifest(argv[1]).device;
  const std::unique_ptr<Backend> backend = device.target == Target::cuda ? open_cuda() : open_cpu(device, {});
  const test::Launchers launchers(argv[1]);
  const auto loaded = launchers.load();

  int wrong = 0;
  for (const auto& [workload, count, nodes, count_by_sizes] : list.tasks()) {
    const std::string name = nodes.empty() ? key_of(workload) : nodes.front();
    std::optional<std::string> fault = test::check_launcher(launchers, loaded.get(), name, *backend, workload);
    for (const std::string& node : nodes) {
      if (launchers.find(node) != launchers.find(name)) fault = node + " has another launcher";
    }
    wrong += fault ? 1 : 0;
    std::cout << key_of(workload) << ": " << fault.value_or("exact") << '\n' << std::flush;
  }
  std::cout << wrong << " of " << list.tasks().size() << " tasks are wrong\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "check_build: " << error.what() << '\n';
  return 2;
}
