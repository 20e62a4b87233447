#include "tuner/worker/session.h"

#include <sys/utsname.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace qtune {
namespace {

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

}  // namespace

Session::Session(Registry registry, const TargetChoice& choice, std::function<void(const Wait&)> while_waiting)
    : registry_(std::move(registry)),
      device_(choose_device(choice)),
      toolchain_(open_toolchain(device_)),
      station_{device_, toolchain_.compiler->identity(), host_name(), toolchain_.backend->hardware(), compile_jobs()},
      lock_(find_device_lock(device_.target == Target::cpu ? "cpu" : station_.hardware.uuid)),
      while_waiting_(std::move(while_waiting)) {}

DeviceTurn Session::take_turn() const { return {lock_, while_waiting_}; }

void Session::build(const std::vector<Candidate>& candidates) {
  std::list<Build> wanted;
  for (const Candidate& candidate : candidates) {
    if (const auto begun = std::ranges::find(builds_, candidate, &Build::candidate); begun != builds_.end()) {
      wanted.splice(wanted.end(), builds_, begun);
    } else {
      const Plan plan = registry_.make_plan(candidate.workload, device_, candidate.schedule);
      wanted.push_back({candidate, plan, queue_.submit(plan.program)});
    }
  }
  builds_ = std::move(wanted);
}

void Session::prepare(const protocol::Prepare& request) {
  std::vector<Candidate> candidates;
  candidates.reserve(request.now.size() + request.soon.size());
  for (const Schedule& schedule : request.now) candidates.push_back({request.workload, schedule});
  candidates.insert(candidates.end(), request.soon.begin(), request.soon.end());

  const auto get_ready = [&] {
    if (exam_ && exam_->before.workload != request.workload) {
      pacer_.reset();
      exam_.reset();
    }
    build(candidates);
    prepared_ = request.now.size();
    exam_ = shelf_.get(request.workload, request.seed);
    for (const Build& each : builds_ | std::views::take(prepared_)) each.binary.wait();
  };
  if (device_.target != Target::cpu) return get_ready();

  // A compiler would take cores from a timing, ours or another tuner's.
  const DeviceTurn turn = take_turn();
  get_ready();
  queue_.drain();
}

std::vector<Outcome> Session::measure(const protocol::Measure& request) {
  if (prepared_ == 0) throw std::invalid_argument("the worker was asked to measure before 'prepare'; send that first");
  std::vector<Kernel> kernels;
  for (const Build& each : builds_ | std::views::take(prepared_)) kernels.push_back({each.plan, each.binary.get()});
  if (request.role != Role::trial) pacer_.reset();

  const DeviceTurn turn = take_turn();
  Backend& backend = *toolchain_.backend;
  Effort effort = request.effort;
  if (!pacer_) effort.bar.reset();
  std::vector<Outcome> outcomes = qtune::measure(backend, *exam_, kernels, effort, pacer_ ? &*pacer_ : nullptr);
  if (request.role == Role::pacer && outcomes.front().status == Status::ok) {
    pacer_.emplace(backend, exam_, kernels.front());
  }
  return outcomes;
}

}  // namespace qtune
