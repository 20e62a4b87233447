#include "tuner/worker/process_tree.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <thread>
#include <vector>

#include "base/format.h"
#include "tuner/measure/processes.h"

namespace qtune {
namespace {

bool is_alive(const Process& process) {
  const std::optional<Process> now = find_process(process.id);
  return now && now->start_ticks == process.start_ticks && !now->has_ended();
}

/// Adds the marked processes of this session, and the descendants of every member.
void add_members(std::vector<Process>& members, const std::string& mark) {
  const std::vector<Process> all = all_processes();
  const auto add = [&](const Process& process) {
    if (std::ranges::count(members, process.id, &Process::id) == 0) members.push_back(process);
  };
  for (const Process& process : all) {
    if (process.session == getsid(0) && has_variable(process, mark + "=1")) add(process);
  }
  for (std::size_t visited = 0; visited < members.size();) {  // the list grows meanwhile
    const int parent = members[visited++].id;
    for (const Process& process : all) {
      if (process.parent == parent) add(process);
    }
  }
}

}  // namespace

ProcessTree::ProcessTree() {
  // Each tree has its own variable, and not its own value, so that a worker's worker carries both marks.
  std::random_device random;
  mark_ = text::format("QTUNE_TREE_{:08X}{:08X}", random(), random());
}

void ProcessTree::end(int child, Seconds grace) const {
  std::vector<Process> members;
  if (const std::optional<Process> root = find_process(child)) members.push_back(*root);
  add_members(members, mark_);
  for (const Process& member : members) kill(member.id, SIGTERM);
  for (const Seconds end = steady_now() + grace; steady_now() < end && std::ranges::any_of(members, is_alive);) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }

  // A member may start others until it is stopped, so the tree is whole once a search finds no new one.
  std::erase_if(members, [](const Process& member) { return !is_alive(member); });
  std::size_t stopped = 0;
  do {
    for (; stopped < members.size(); ++stopped) kill(members[stopped].id, SIGSTOP);
    add_members(members, mark_);
  } while (stopped < members.size());
  for (const Process& member : members) kill(member.id, SIGKILL);
  kill(child, SIGKILL);
}

}  // namespace qtune
