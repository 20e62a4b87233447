#include "benchmarks/turns.h"

#include <algorithm>
#include <stdexcept>
#include <thread>
#include <utility>

#include "base/format.h"
#include "tasks/key.h"
#include "templates/registry.h"
#include "tuner/measure/own_core.h"
#include "tuner/measure/rig.h"
#include "tuner/measure/timing.h"

namespace qtune::bench {
namespace {

constexpr std::chrono::milliseconds kTimeToPark(20);
constexpr double kSampleUs = 4000;

struct Runner {
  std::string column;
  std::string library;  // empty for qtune
  Stopwatch total_us;   // of one inference on each copy of the weights
  double wrong_share = 0;
  std::vector<double> samples_us;
};

/// As many copies of the weights as total twice the cache, unless a sample would then take long.
int copies_for(const Backend& backend, Rig& ours, std::int64_t weight_bytes) {
  const std::int64_t cold = ceil_div(static_cast<std::int64_t>(2 * backend.cache_bytes()), weight_bytes);
  const auto affordable = static_cast<std::int64_t>(kSampleUs / ours.stopwatch(1)());
  return static_cast<int>(std::clamp<std::int64_t>(std::min(cold, affordable), 2, 256));
}

/// Each library's threads spin for a while after their work. They get time to park before the next one's turn, and that
/// one gets untimed passes to wake its own. One pass of a small task is over before they are awake.
void warm_up(const Device& device, const Runner& runner) {
  const bool has_threads = device.target == Target::cpu && device.units > 1;
  if (has_threads) std::this_thread::sleep_for(kTimeToPark);
  double warm_us = runner.total_us();
  while (has_threads && warm_us < kSampleUs) warm_us += runner.total_us();
}

bool is_better(const Result& one, const Result& other) {
  return std::pair(one.wrong_share > 0, one.time_us) < std::pair(other.wrong_share > 0, other.time_us);
}

/// Weights have a scale for each channel, and an activation in their place has one in all.
Problem typical_problem(const Workload& workload) {
  if (!is_product(workload)) {
    throw std::invalid_argument(
        text::format("{} is no product, and only those have peers; time it with tune run", key_of(workload)));
  }
  const Product product = product_of(workload);
  const bool is_per_channel = !product.is<BatchMatmul>();
  Operands operands = make_operands(workload, 0);
  const std::span<const float> drawn = operands.elements<float>("w_scale");
  std::vector<float> scales(drawn.begin(), drawn.end());
  scales.resize(is_per_channel ? dimensions_of(product).channels : 1, drawn.front());
  operands.set("w_scale", scales);
  operands.set_scalar("w_scale_per_channel", is_per_channel ? 1 : 0);
  Bytes expected = reference(workload, operands);
  return {workload, std::move(operands), std::move(expected)};
}

}  // namespace

TaskTimes take_turns(const Toolchain& toolchain, const Turns& turns, const Announce& announce) {
  Backend& backend = *toolchain.backend;
  const Workload& workload = turns.workload;
  const Problem problem = typical_problem(workload);
  std::map<std::string, Rig> rigs;
  for (const auto& [column, schedule] : turns.schedules) {
    const Plan plan = built_in_registry().make_plan(workload, backend.device(), schedule);
    rigs.try_emplace(column, backend, plan, toolchain.compiler->compile(plan.program), workload);
    if (const auto fault = rigs.at(column).check(problem)) throw std::runtime_error(*fault);
  }

  const std::int64_t weight_bytes = std::ssize(problem.operands.bytes("w"));
  const int copies = copies_for(backend, rigs.at(kOurs), weight_bytes);
  std::vector<Runner> runners;
  runners.reserve(rigs.size() + turns.peers.size());
  for (auto& [column, rig] : rigs) {
    runners.push_back({column, "", [each_us = rig.stopwatch(copies), copies] { return each_us() * copies; }});
  }
  const Product product = product_of(workload);
  for (const auto& [library, peer] : turns.peers) {
    if (!is_8bit(product.a) || !product.formula.empty()) break;  // no peer is set up to compute those
    announce(library);
    const std::optional<Contestant> contestant = peer.enter({product, problem.operands, problem.expected}, copies);
    backend.synchronize();  // so that a fault on a GPU is laid to this peer
    if (!contestant) continue;
    // As a rig's, the eviction is the stopwatch's own. Any sooner, and a GPU's untimed replay would warm the weights.
    const Stopwatch timed = backend.stopwatch(cache_evictor(backend, copies * weight_bytes), contestant->work);
    // A graph holds bare addresses, so the work that owns them stays too.
    runners.push_back({peer.column, library, [timed, contestant] { return timed(); }, contestant->wrong_share});
  }

  const OwnCore own_core(backend.device());
  for (int round = 0; round < turns.rounds; ++round) {
    for (Runner& runner : runners) {
      announce(runner.library);
      warm_up(backend.device(), runner);
      runner.samples_us.push_back(runner.total_us() / copies);
    }
  }
  announce("");

  TaskTimes times{.sm_clock_mhz = backend.conditions().sm_clock_mhz.value_or(0)};
  for (const Runner& runner : runners) {
    const Result result{summarize(runner.samples_us).median_us, runner.wrong_share};
    Result& best = times.results.try_emplace(runner.column, result).first->second;
    if (is_better(result, best)) best = result;
    if (runner.column == kOurs) times.our_samples_us = runner.samples_us;
  }
  return times;
}

}  // namespace qtune::bench
