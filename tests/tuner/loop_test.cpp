// The tuning loop, on a simulated device.
#include <gmock/gmock.h>

#include <algorithm>

#include "tasks/operators/product.h"
#include "templates/registry.h"
#include "tests/tuner/simulation.h"
#include "tuner/drift.h"
#include "tuner/transfer.h"

namespace qtune::test {
namespace {

const Task kTask{workload_of({.shape = Dense{64, 512, 512}})};

Task dense(std::int64_t m, std::int64_t count = 1) { return {workload_of({.shape = Dense{m, 512, 512}}), count}; }

std::vector<Measurement> trials_of(const Simulation& device, const Task& task) {
  std::vector<Measurement> rows = device.history.measurements(task.workload, device.station().device);
  std::erase_if(rows, [](const Measurement& row) { return !row.in_search(); });
  return rows;
}

/// Tasks whose weights fall off as a real model's do.
std::vector<Task> model_of(int tasks) {
  std::vector<Task> model;
  model.reserve(tasks);
  for (int i = 0; i < tasks; ++i) model.push_back(dense(32 + 7 * i % 200, 1 + 48 / (1 + i * i)));
  return model;
}

double true_latency_us(const Simulation& device, const TuneReport& report) {
  double sum = 0;
  for (const TaskResult& result : report.tasks) {
    sum += static_cast<double>(result.task.count) * device.true_us(result.task.workload, result.best.value());
  }
  return sum;
}

class UnderNoise : public testing::TestWithParam<double> {};

INSTANTIATE_TEST_SUITE_P(Range, UnderNoise, testing::Values(1.25, 3.0));

TEST_P(UnderNoise, TheWinnerIsNearlyAlwaysTheTrueBest) {
  int winners = 0;
  int fastest_trials = 0;
  for (std::uint32_t seed = 0; seed < 100; ++seed) {
    Simulation device({.noise = 0.1, .drift = 0.15, .range = GetParam(), .seed = seed});
    const TaskResult result = device.tune({kTask}, {.trials = 64}).tasks[0];
    const std::vector<Measurement> trials = trials_of(device, kTask);
    const auto true_us = [&](const Measurement& row) { return device.true_us(kTask.workload, row.schedule); };
    const double near_us = 1.03 * true_us(std::ranges::min(trials, {}, true_us));
    winners += true_us({*result.best}) <= near_us ? 1 : 0;
    fastest_trials +=
        true_us(std::ranges::min(trials, {}, [](const auto& row) { return row.outcome.time_us; })) <= near_us ? 1 : 0;
    EXPECT_LE(result.best_us, result.default_us);
  }
  std::cout << "within 3%: " << winners << " winners, " << fastest_trials << " fastest trials\n";
  EXPECT_GE(winners, 95);
  EXPECT_LT(fastest_trials, 75);  // or the world would be too kind to show anything
}

TEST(Loop, KeepsToItsTime) {
  for (std::uint32_t seed = 0; seed < 24; ++seed) {
    const int tasks = std::array{1, 3, 20, 60}[seed % 4];
    const Seconds time(tasks * (1 + seed % 3) + 10);
    Simulation device({.device = parse_device(seed % 8 < 4 ? "t4" : "Simulated/avx2/2t"),
                       .noise = seed < 12 ? 0 : 0.1,
                       .drift = 0.1,
                       .compiling = Seconds(0.2 + 0.1 * (seed % 5)),
                       .seed = seed});
    for (const TaskResult& result : device.tune(model_of(tasks), {.time = time}).tasks) {
      EXPECT_LE(result.best_us.value(), result.default_us.value());
    }
    EXPECT_NEAR(device.now() / time, 0.98, 0.03) << "seed " << seed;
  }
}

TEST(Loop, SpendsItsTimeWhereTheModelGainsMost) {
  double ratios = 0;
  for (std::uint32_t seed = 0; seed < 8; ++seed) {
    Simulation even({.range = 3, .seed = seed});
    Simulation weighted({.range = 3, .seed = seed});
    const double even_us = true_latency_us(even, even.tune(model_of(20), {.trials = 10}));
    const TuneReport report = weighted.tune(model_of(20), {.time = even.now()});
    EXPECT_GT(report.tasks.front().trials, report.tasks.back().trials + 4);
    ratios += true_latency_us(weighted, report) / even_us;
  }
  std::cout << "latency over that of even shares: " << ratios / 8 << '\n';
  EXPECT_LT(ratios / 8, 0.99);
}

TEST(Loop, ATaskStopsWhenItHasStoppedImprovingUnlessTrialsAreAskedFor) {
  Simulation device({.range = 1.005});
  const TuneReport report = device.tune({kTask}, {.time = Seconds(3600)});
  EXPECT_TRUE(report.time_to_spare);
  EXPECT_NEAR(report.tasks[0].trials, 105, 4);
  EXPECT_EQ(device.tune({kTask}, {.trials = 150}).tasks[0].trials, 150);
}

TEST(Loop, WithBothLimitsTheFirstEndsTheSearch) {
  Simulation device({});
  EXPECT_EQ(device.tune({kTask}, {.trials = 11, .time = Seconds(3600)}).tasks[0].trials, 11);
  EXPECT_LT(device.tune({kTask}, {.trials = 1000, .time = Seconds(3)}).tasks[0].trials, 11 + 20);
}

TEST(Loop, EveryTaskGetsItsDefaultHoweverLate) {
  Simulation device({});
  for (const TaskResult& result : device.tune(model_of(9), {.time = Seconds(0.001)}).tasks) {
    EXPECT_EQ(result.trials, 1);
    EXPECT_EQ(result.best, built_in_registry().default_schedule(result.task.workload, device.station().device));
  }
}

/// One template takes all of its trials, so a prior is known by its size.
World with_one_template() { return {.device = parse_device("Simulated/avx512/2t")}; }

TEST(Loop, TriesTheStaleWinnersFirstAndTakesTheStaleTrialsAsAPrior) {
  Simulation device(with_one_template());
  const Schedule winner = device.tune({kTask}, {.trials = 30}).tasks[0].best.value();
  device.change_compiler();
  EXPECT_EQ(device.tune({kTask}, {.trials = 2}).tasks[0].best, winner);
  EXPECT_EQ(trials_of(device, kTask).at(31).schedule, winner);
  const Priors priors = priors_of(Ledger(kTask, device.station(), device.history, {}));
  EXPECT_THAT(priors.at("dense_cpu"), testing::ElementsAre(testing::SizeIs(30)));
}

TEST(Loop, PriorsAreTheNearestShapesAndDevices) {
  Simulation device(with_one_template());
  // The one of 3 trials is too small, and the task's own are no prior.
  for (const auto& [m, trials] : {std::pair{4096, 5}, {64, 6}, {100, 7}, {60, 3}, {8, 8}, {256, 9}, {2048, 10}}) {
    device.tune({dense(m)}, {.trials = trials});
  }
  const auto sizes = [&](const char* name) {
    const Station station{.device = parse_device(name), .compiler = device.station().compiler};
    std::vector<std::size_t> all;
    for (const auto& [rival, priors] : priors_of(Ledger(kTask, station, device.history, {}))) {
      for (const std::vector<Sample>& prior : priors) all.push_back(prior.size());
    }
    return all;
  };
  EXPECT_THAT(sizes("Simulated/avx512/2t"), testing::ElementsAre(7, 9, 8, 10));
  EXPECT_THAT(sizes("Another/avx2/8t"), testing::ElementsAre(6, 7, 9, 8));
  EXPECT_THAT(sizes("t4"), testing::IsEmpty());
}

TEST(Loop, NoticesDriftOnceAndCorrectsForIt) {
  for (const double drift : {0.0, 0.3}) {
    Simulation device({.drift = drift});
    std::vector<std::string> warnings;
    device.tune({kTask}, {.trials = 100}, {.on_warning = [&](const std::string& text) { warnings.push_back(text); }});
    EXPECT_EQ(warnings.size(), drift > 0 ? 1 : 0);
    for (const auto& [schedule, time_us] : observations_of(trials_of(device, kTask))) {
      EXPECT_NEAR(time_us.value() / device.true_us(kTask.workload, schedule), 1, 0.025);
    }
  }
}

}  // namespace
}  // namespace qtune::test
