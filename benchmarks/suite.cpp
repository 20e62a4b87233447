#include "benchmarks/suite.h"

#include <benchmark/benchmark.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <map>
#include <thread>

#include "benchmarks/report.h"
#include "db/lookup.h"
#include "tasks/key.h"
#include "tasks/tasks_file.h"
#include "templates/registry.h"
#include "tuner/measure/own_core.h"
#include "tuner/measure/rig.h"
#include "tuner/measure/timing.h"
#include "tuner/measure/toolchain.h"

namespace qtune::bench {
namespace {

constexpr std::chrono::milliseconds kTimeToPark(20);
constexpr double kSampleUs = 4000;

struct Options {
  std::vector<std::string> files;
  std::string history;
  std::string rival;
  std::string libraries;
  TargetChoice choice;
  int rounds = 15;
};

class Suite {
 public:
  Suite(const Options& options, const MakePeers& make_peers)
      : device_(choose_device(options.choice)),
        toolchain_(open_toolchain(device_)),
        peers_(make_peers(*toolchain_.backend, options.libraries)) {
    if (!options.history.empty()) histories_.emplace(kOurs, History::read(options.history));
    if (!options.rival.empty()) histories_.emplace("rival", History::read(options.rival));
    benchmark::AddCustomContext("device", name_of(device_));
    benchmark::AddCustomContext("compiler", toolchain_.compiler->identity());
    for (const Peer& peer : peers_) benchmark::AddCustomContext(peer.name, peer.version);
  }

  void time(benchmark::State& state, const Workload& workload) {
    Backend& backend = *toolchain_.backend;
    std::map<std::string, Schedule> schedules{{kUntuned, default_schedule(workload, device_)}};
    schedules[kOurs] = schedules[kUntuned];
    for (const auto& [name, history] : histories_) {
      const Answer answer = lookup(history, workload, device_, toolchain_.compiler->identity());
      if (answer.source != Source::exact) return fail(state, "it is not tuned: " + answer.reason);
      schedules[name] = answer.schedule;
    }
    if (schedules[kOurs] == schedules[kUntuned]) schedules.erase(kUntuned);
    // Weights have a scale for each channel. An activation has one, as the operands of this seed do.
    const Problem problem = make_problem(workload, op_of(workload) == Op::batch_matmul ? 3 : 0);
    std::map<std::string, Rig> rigs;
    for (const auto& [name, schedule] : schedules) {
      const Plan plan = make_plan(workload, device_, schedule);
      rigs.try_emplace(name, backend, plan, toolchain_.compiler->compile(plan.program), workload);
      if (const auto fault = rigs.at(name).check(problem)) return fail(state, *fault);
    }

    // Everyone goes through weights that total twice the cache, or are made up to that by a filler, as in tuning.
    const auto cold_bytes = static_cast<std::int64_t>(2 * backend.cache_bytes());
    const auto affordable = static_cast<std::int64_t>(kSampleUs / rigs.at(kOurs).stopwatch(1)());
    const std::int64_t weight_bytes = std::ssize(problem.operands.w);
    const auto copies =
        static_cast<int>(std::clamp<std::int64_t>(std::min(ceil_div(cold_bytes, weight_bytes), affordable), 2, 256));
    const std::int64_t filler_bytes = std::max<std::int64_t>(1, cold_bytes - copies * weight_bytes);
    const Memory filler = backend.allocate(filler_bytes);

    std::map<std::string, Contestant> contestants;
    for (auto& [name, rig] : rigs) {
      contestants[name] = {[each_us = rig.stopwatch(copies), copies] { return each_us() * copies; }, 0};
    }
    for (const Peer& peer : peers_) {
      if (auto contestant = peer.enter(problem, copies)) contestants.emplace(peer.name, std::move(*contestant));
    }

    const OwnCore own_core(device_);
    std::map<std::string, std::vector<double>> samples;
    while (state.KeepRunning()) {
      for (const auto& [name, contestant] : contestants) {
        warm_up(contestant);
        if (!rigs.contains(name)) backend.fill(filler.get(), 0, filler_bytes);  // a rig has its own
        samples[name].push_back(contestant.total_us() / copies);
      }
      state.SetIterationTime(samples[kOurs].back() / 1e6);
    }
    for (const auto& [name, contestant] : contestants) {
      const double time_us = state.counters[name + "_us"] = summarize(samples[name]).median_us;
      results_[key_of(workload)][name] = {time_us, contestant.wrong_share};
      if (!rigs.contains(name)) state.counters[name + "_wrong"] = contestant.wrong_share;
    }
  }

  const Device& device() const { return device_; }
  const Results& results() const { return results_; }
  bool failed() const { return failed_; }

 private:
  // Each library's threads spin for a while after their work. They get time to park before the next one's turn, and
  // that one gets untimed passes to wake its own. One pass of a small task is over before they are awake.
  void warm_up(const Contestant& contestant) const {
    const bool has_threads = device_.target == Target::cpu && device_.units > 1;
    if (has_threads) std::this_thread::sleep_for(kTimeToPark);
    double warm_us = contestant.total_us();
    while (has_threads && warm_us < kSampleUs) warm_us += contestant.total_us();
  }

  void fail(benchmark::State& state, const std::string& message) {
    failed_ = true;
    state.SkipWithError(message);
  }

  Device device_;
  Toolchain toolchain_;
  std::map<std::string, History> histories_;  // by contestant
  std::vector<Peer> peers_;
  Results results_;
  bool failed_ = false;
};

int run(const Options& options, const MakePeers& make_peers, const MeasurePeak& measure_peak) {
  Suite suite(options, make_peers);
  std::map<std::string, TaskList> lists;
  TaskList distinct;
  for (const std::string& file : options.files) {
    for (const Task& task : (lists[std::filesystem::path(file).stem()] = read_tasks_file(file)).tasks())
      distinct.add(task);
  }
  for (const Task& task : distinct.tasks()) {
    benchmark::RegisterBenchmark(key_of(task.workload),
                                 [&](benchmark::State& state) { suite.time(state, task.workload); })
        ->UseManualTime()
        ->Iterations(options.rounds)
        ->Unit(benchmark::kMicrosecond);
  }
  std::optional<double> peak;
  if (measure_peak) peak = measure_peak(suite.device());
  benchmark::RunSpecifiedBenchmarks();
  if (peak) peak = std::max(*peak, measure_peak(suite.device()));  // a busy neighbour can only lower it
  benchmark::Shutdown();
  std::cerr << report(lists, suite.results(), peak);
  return suite.failed() ? 1 : 0;
}

}  // namespace

int run_suite(int argc, char** argv, Target target, const MakePeers& make_peers, const MeasurePeak& measure_peak) try {
  benchmark::Initialize(&argc, argv, nullptr);
  Options options{.choice = {.target = target}};
  CLI::App app("Times tuned kernels beside their peers. Google Benchmark's flags work too.");
  app.add_option("TASKS", options.files, "Tasks files")->required();
  app.add_option("--db", options.history, "A history in which they are tuned; without one, the defaults are timed");
  app.add_option("--rival", options.rival, "Another history, whose winners are timed as a peer");
  app.add_option("--rounds", options.rounds, "Turns that each takes")->check(CLI::PositiveNumber);
  app.add_option("--threads", options.choice.threads)->check(CLI::PositiveNumber);
  app.add_option_function<std::string>("--max-isa",
                                       [&](const std::string& name) { options.choice.max_isa = parse_isa(name); });
  app.add_option("--cuda-libraries", options.libraries, "The folders of cuBLASLt and cuDNN, with colons between");
  CLI11_PARSE(app, argc, argv);
  return run(options, make_peers, measure_peak);
} catch (const std::exception& error) {
  std::cerr << "bench: " << error.what() << '\n';
  return 1;
}

}  // namespace qtune::bench
