// bench_lookup FILE [TASKS]: times libqtune's lookups in a history of a million invented trials, of 1000 tasks by
// default. If FILE is missing it only writes that. The times in it are made up, and are of a card that does not exist.
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <qtune/qtune.hpp>
#include <random>

#include "base/format.h"
#include "base/parse.h"
#include "db/history.h"
#include "tasks/key.h"
#include "tasks/operators/product.h"
#include "templates/registry.h"

namespace qtune {
namespace {

constexpr const char* kCard = "Invented/sm_75/40sm";
constexpr const char* kCompiler = "nvrtc 12.9";
constexpr int kFinalists = 12;
constexpr int kInRunOff = 4;
constexpr int kTrials = 1'000'000;

/// In no order.
std::vector<Workload> workloads(int tasks, int extra_rows) {
  std::vector<Workload> all;
  all.reserve(tasks);
  for (int i = 0; i < tasks; ++i) {
    all.push_back(
        workload_of({.shape = Dense{64 * (1 + i / 100) + extra_rows, 256 * (1 + i / 10 % 10), 256 * (1 + i % 10)}}));
  }
  std::ranges::shuffle(all, std::mt19937(1));
  return all;
}

std::vector<Measurement> invent_final(const Workload& workload, const Device& device, std::mt19937& random) {
  const Template& first = *built_in_registry().templates_for(workload, device).front();
  const Space space = first.space(workload, device);
  std::vector<Measurement> rows{
      {built_in_registry().default_schedule(workload, device), first.version, kCompiler, true, {.time_us = 20}}};
  while (rows.size() < kFinalists) {
    const std::optional<Config> config = space.at(random() % space.combinations());
    const double time_us = 10 + static_cast<double>(rows.size()) / 8;
    if (config) rows.push_back({{first.name, *config}, first.version, kCompiler, false, {.time_us = time_us}});
  }
  return rows;
}

/// Tasks take turns, as in a run, so each one's trials are spread over the file. One in 50 fails. A lookup reads only
/// the finals' configs, so the trials' need only be as long.
void invent_history(const std::string& path, int tasks) {
  const Device device = parse_device(kCard);
  History history = History::write(path, built_in_registry());
  const sqlite::Connection raw(path, sqlite::Connection::Access::create);
  TuningRun run{.device = device};
  for (const Workload& workload : workloads(tasks, 0)) run.tasks.push_back({workload});
  const RunId id = history.add_run(run);
  std::mt19937 random(1);
  for (const Task& task : run.tasks) {
    std::vector<Measurement> rows = invent_final(task.workload, device, random);
    history.add_final(id, task.workload, rows);
    rows.resize(kInRunOff);
    std::swap(rows[1].outcome, rows[1 + random() % 2].outcome);  // half of the run-offs have another winner
    history.add_final(id, task.workload, rows);
  }
  raw.script("PRAGMA cache_size = -500000");
  raw.run(
      "WITH RECURSIVE trial(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM trial WHERE i < ?) "
      "INSERT INTO measurements (uid, run_id, task_id, device_id, created_at_us, kind, template, template_version, "
      "  compiler, config, is_default, status, message, attempts, time_us, spread, samples, binary_hash) "
      "SELECT hex(randomblob(16)), run_id, task_id, device_id, i, 'search', template, template_version, compiler, "
      "  replace(config, '\"tile_k\":', '\"tile_k\":' || i), 0, iif(i % 50, 'ok', 'crash'), '', 1, "
      "  iif(i % 50, 30 + i * 7919 % 1000, NULL), 0.01, 7, hex(randomblob(16)) "
      "FROM trial CROSS JOIN (SELECT * FROM measurements WHERE is_default GROUP BY task_id)",
      {ceil_div(kTrials, tasks)});
}

/// Times `lookup` once for each key.
template <class Lookup>
void report(std::string_view what, const std::vector<Workload>& asked, qtune_source expected, const Lookup& lookup) {
  std::vector<double> times_us;
  int as_expected = 0;
  for (const Workload& workload : asked) {
    const std::string key = key_of(workload);
    const auto start = std::chrono::steady_clock::now();
    as_expected += lookup(key)->source == expected ? 1 : 0;
    times_us.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times_us);
  std::cout << text::format("{:<52} median {:8.1f} us, 99th percentile {:8.1f} us; {} of {} had that source\n", what,
                            times_us[times_us.size() / 2], times_us[times_us.size() * 99 / 100], as_expected,
                            asked.size());
}

void time_lookups(const std::string& path, int tasks) {
  const std::vector<Workload> tuned = workloads(tasks, 0);
  const auto from_nothing = [&](const char* compiler) {
    return [&path, compiler](const std::string& key) {
      const api::Device device({.size = sizeof(qtune_device_options), .name = kCard, .compiler = compiler});
      return api::lookup(api::History(path), device, key);
    };
  };
  report("open and exact, the first of the process", {tuned[0]}, QTUNE_EXACT, from_nothing(kCompiler));
  report("open and exact, loading NVRTC to ask its version", {tuned[1]}, QTUNE_EXACT, from_nothing(nullptr));
  report("open and exact", tuned, QTUNE_EXACT, from_nothing(kCompiler));

  const api::Device device({.size = sizeof(qtune_device_options), .name = kCard, .compiler = kCompiler});
  const api::History history(path);
  const auto lookup = [&](const std::string& key) { return api::lookup(history, device, key); };
  report("exact, each task once", tuned, QTUNE_EXACT, lookup);
  report("nearest, each task once", workloads(tasks, 13), QTUNE_NEAREST, lookup);
}

}  // namespace
}  // namespace qtune

int main(int argc, char** argv) try {
  const int tasks = argc == 3 ? qtune::text::parse_integer<int>(argv[2]).value_or(0) : 1000;
  if (argc < 2 || argc > 3 || tasks < 2) throw std::invalid_argument("usage: bench_lookup FILE [TASKS]");
  if (std::filesystem::exists(argv[1])) {
    qtune::time_lookups(argv[1], tasks);
  } else {
    qtune::invent_history(argv[1], tasks);
    std::cout << "wrote " << argv[1] << "; run this again to time it, in a process that has done nothing else\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bench_lookup: " << error.what() << "\n";
  return 1;
}
