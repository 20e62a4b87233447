#include "benchmarks/suite.h"

#include <benchmark/benchmark.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <map>
#include <thread>

#include "db/lookup.h"
#include "tasks/key.h"
#include "tasks/tasks_file.h"
#include "templates/registry.h"
#include "text/format.h"
#include "tuner/measure/rig.h"
#include "tuner/measure/timing.h"
#include "tuner/measure/toolchain.h"

namespace qtune::bench {
namespace {

constexpr const char* kOurs = "qtune";
constexpr std::chrono::milliseconds kTimeToPark(20);

using TimesByName = std::map<std::string, double>;

struct Options {
  std::vector<std::string> files;
  std::string history;
  std::string libraries;
  TargetChoice choice;
  int rounds = 41;
};

/// Each library has threads of its own, which spin for a while after their work. They get time to park before the
/// next one's turn, and that one gets an untimed pass to wake its own.
double take_turn(const Contestant& contestant, Target target) {
  if (target == Target::cpu) std::this_thread::sleep_for(kTimeToPark);
  contestant.total_us();
  return contestant.total_us();
}

class Suite {
 public:
  Suite(const Options& options, const MakePeers& make_peers)
      : device_(choose_device(options.choice)),
        toolchain_(open_toolchain(device_)),
        history_(History::read(options.history)),
        peers_(make_peers(*toolchain_.backend, options.libraries)) {
    benchmark::AddCustomContext("device", name_of(device_));
    benchmark::AddCustomContext("compiler", toolchain_.compiler->identity());
    for (const Peer& peer : peers_) benchmark::AddCustomContext(peer.name, peer.version);
  }

  void time(benchmark::State& state, const Workload& workload) {
    const Answer answer = lookup(history_, workload, device_, toolchain_.compiler->identity());
    if (answer.source != Source::exact) return fail(state, "it is not tuned: " + answer.reason);
    const Plan plan = make_plan(workload, device_, answer.schedule);
    const Problem problem = make_problem(workload, 0);
    Rig rig(*toolchain_.backend, plan, toolchain_.compiler->compile(plan.program), workload);
    if (const auto fault = rig.check(problem)) return fail(state, *fault);

    // Everyone goes through weights that total twice the cache.
    const auto cold_bytes = static_cast<std::int64_t>(2 * toolchain_.backend->cache_bytes());
    const auto copies =
        static_cast<int>(std::clamp<std::int64_t>(ceil_div(cold_bytes, std::ssize(problem.operands.w)), 4, 256));
    std::map<std::string, Contestant> contestants{
        {kOurs, {[each_us = rig.stopwatch(copies), copies] { return each_us() * copies; }, 0}}};
    for (const Peer& peer : peers_) {
      if (auto contestant = peer.enter(problem, copies)) contestants.emplace(peer.name, std::move(*contestant));
    }

    std::map<std::string, std::vector<double>> samples;
    while (state.KeepRunning()) {
      for (const auto& [name, contestant] : contestants)
        samples[name].push_back(take_turn(contestant, device_.target) / copies);
      state.SetIterationTime(samples[kOurs].back() / 1e6);
    }
    for (const auto& [name, contestant] : contestants) {
      state.counters[name + "_us"] = medians_us_[key_of(workload)][name] = summarize(samples[name]).median_us;
      if (name != kOurs) state.counters[name + "_wrong"] = contestant.wrong_share;
    }
  }

  void print_sum(const std::string& file, const TaskList& list) {
    for (const Peer& peer : peers_) {
      double ours_us = 0;
      double theirs_us = 0;
      std::size_t covered = 0;
      for (const Task& task : list.tasks()) {
        TimesByName& medians = medians_us_[key_of(task.workload)];
        if (!medians.contains(peer.name)) continue;
        ours_us += static_cast<double>(task.count) * medians[kOurs];
        theirs_us += static_cast<double>(task.count) * medians[peer.name];
        ++covered;
      }
      if (covered == 0) continue;
      std::cerr << text::format("{}, {} of {} tasks: qtune {:.0f} us, {} {:.0f} us: {:.2f} times its speed\n",
                                std::filesystem::path(file).stem().string(), covered, list.tasks().size(), ours_us,
                                peer.name, theirs_us, theirs_us / ours_us);
    }
  }

  bool failed() const { return failed_; }

 private:
  void fail(benchmark::State& state, const std::string& message) {
    failed_ = true;
    state.SkipWithError(message);
  }

  Device device_;
  Toolchain toolchain_;
  History history_;
  std::vector<Peer> peers_;
  std::map<std::string, TimesByName> medians_us_;  // by key
  bool failed_ = false;
};

int run(const Options& options, const MakePeers& make_peers) {
  Suite suite(options, make_peers);
  std::map<std::string, TaskList> lists;
  TaskList distinct;
  for (const std::string& file : options.files) {
    for (const Task& task : (lists[file] = read_tasks_file(file)).tasks()) distinct.add(task);
  }
  for (const Task& task : distinct.tasks()) {
    benchmark::RegisterBenchmark(key_of(task.workload),
                                 [&](benchmark::State& state) { suite.time(state, task.workload); })
        ->UseManualTime()
        ->Iterations(options.rounds)
        ->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  for (const auto& [file, list] : lists) suite.print_sum(file, list);
  return suite.failed() ? 1 : 0;
}

}  // namespace

int run_suite(int argc, char** argv, Target target, const MakePeers& make_peers) try {
  benchmark::Initialize(&argc, argv, nullptr);
  Options options{.choice = {.target = target}};
  CLI::App app("Times tuned kernels beside their peers. Google Benchmark's flags work too.");
  app.add_option("TASKS", options.files, "Tasks files")->required();
  app.add_option("--db", options.history, "A history in which they are tuned")->required();
  app.add_option("--rounds", options.rounds, "Turns that each takes")->check(CLI::PositiveNumber);
  app.add_option("--threads", options.choice.threads)->check(CLI::PositiveNumber);
  app.add_option_function<std::string>("--max-isa",
                                       [&](const std::string& name) { options.choice.max_isa = parse_isa(name); });
  app.add_option("--cuda-libraries", options.libraries, "The folder of cuBLASLt");
  CLI11_PARSE(app, argc, argv);
  return run(options, make_peers);
} catch (const std::exception& error) {
  std::cerr << "bench: " << error.what() << '\n';
  return 1;
}

}  // namespace qtune::bench
