#include <utility>

#include "tasks/key.h"
#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/run_report.h"
#include "cli/waiting.h"
#include "tuner/interrupt.h"
#include "tuner/pool.h"
#include "tuner/record.h"
#include "tuner/retry.h"
#include "tuner/worker/remote_worker.h"

namespace qtune::cli {
namespace {

/// As --time takes it.
std::string duration_text(Seconds time) {
  const double seconds = time.count();
  return seconds >= 60 ? text::format("{:.3g}m", seconds / 60) : text::format("{:.3g}s", seconds);
}

bool names_no_budget(const Run& command) { return !command.tuning.limits.trials && !command.tuning.limits.time; }

void announce(const Run& command, const TaskList& list, const Device& device) {
  const bool on_gpu = device.target == Target::cuda;
  tell(text::format("tuning {} on the {} '{}'{}", counted(list.tasks().size(), "task"), on_gpu ? "GPU" : "CPU",
                    name_of(device), on_gpu || command.choice.target ? "" : ", as there is no NVIDIA GPU"));
  if (!list.skipped().empty()) {
    tell(text::format("{} skipped; tune extract says why", counted(list.skipped().size(), "int8 node")));
  }
  if (names_no_budget(command)) {
    tell(text::format("the budget is --time {}; that flag or --trials sets another",
                      duration_text(default_time(list.tasks().size()))));
  }
}

/// Before any time is spent. `in_use` has the files of the source.
std::optional<Destination> destination_of_record(const Run& command, const TaskList& list, Paths in_use) {
  if (!command.record) return std::nullopt;
  if (list.tasks().size() != 1) {
    throw std::invalid_argument(text::format("--record '{}' takes one task, and there are {}; name one with --task",
                                             *command.record, list.tasks().size()));
  }
  in_use.emplace_back(command.history);
  return Destination(*command.record, std::move(in_use));
}

void write_record(const Destination& destination, const History& history, const Workload& workload,
                  const Station& station) {
  std::vector<Measurement> rows = history.measurements(workload, station.device);
  std::erase_if(rows, [&](const Measurement& row) { return why_stale(row, station.compiler).has_value(); });
  write_output(destination, record_of(observations_of(without_retried(rows))));
}

void explain_time(const TuneReport& report, const TuneOptions& options) {
  if (!options.limits.time || report.interrupted || report.abandoned) return;
  const Seconds time = *options.limits.time;
  const Seconds taken = steady_now() - options.start;
  if (taken > 1.05 * time) {
    tell(text::format("that took {}: every task's default and final run even past --time", duration_text(taken)));
  } else if (report.time_to_spare && !options.limits.trials && taken < 0.95 * time) {
    tell(text::format("done in {}, as no task is improving any more; --trials searches on regardless",
                      duration_text(taken)));
  }
}

/// `prefix` tells kinds of device apart.
Listener listener_for(ProgressLine& line, std::size_t tasks, const std::string& prefix) {
  return {
      .on_progress =
          [&line, tasks, prefix](const Progress& progress) {
            const auto left = static_cast<long>(progress.time_left.count());
            line.show(progress.fraction,
                      text::format("{}task {}/{}, trial {}, best {}, {}:{:02} left", prefix, progress.task + 1, tasks,
                                   progress.trials, fixed(progress.best_us, 1, " us"), left / 60, left % 60));
          },
      .on_failure =
          [&line, prefix](const Task& task, const Measurement& trial) {
            const std::string& message = trial.outcome.message;
            line.clear();
            tell(text::format("{}{}: {} on {}: {}", prefix, name_of(trial.outcome.status), to_string(trial.schedule),
                              key_of(task.workload), message.substr(0, message.find('\n'))));
          },
      .on_warning =
          [&line, prefix](const std::string& warning) {
            line.clear();
            tell(prefix + warning);
          },
      .on_task_done =
          [&line, tasks, prefix](std::size_t position, const TaskResult& result) {
            line.clear();
            tell(text::format("{}task {}/{}: {}, best {}", prefix, position + 1, tasks, counted(result.trials, "trial"),
                              fixed(result.best_us, 1, " us")));
          },
  };
}

/// The words that give the same tasks again.
std::vector<std::string> arguments_of(const SourceOptions& source) {
  std::vector<std::string> words;
  if (!source.path.empty()) words.push_back(source.path);
  for (const auto& [flag, values] :
       {std::pair("--task", &source.keys), {"--dim", &source.dims}, {"--input", &source.inputs}}) {
    for (const std::string& value : *values) words.insert(words.end(), {flag, value});
  }
  if (!source.layout.empty()) words.insert(words.end(), {"--layout", source.layout});
  return words;
}

WorkerOptions worker_options(const Run& command, const TuneOptions& tuning, std::vector<std::string> words) {
  const Seconds end = tuning.limits.time ? tuning.start + *tuning.limits.time : Seconds::max();
  return {std::move(words), command.choice, command.timeout, tuning.seed, wait_until(end)};
}

std::vector<PoolWorker> pool_of(const Run& command, const TuneOptions& tuning) {
  std::vector<PoolWorker> workers;
  const auto add = [&](const std::string& name, const std::vector<std::string>& words) {
    workers.push_back({name, std::bind_front(start_remote_worker, worker_options(command, tuning, words))});
  };
  if (command.all_gpus) {
    if (command.choice.target == Target::cpu)
      throw std::invalid_argument("--all-gpus is not for --target cpu; leave one out");
    for (const auto& [name, words] : local_gpu_workers()) add(name, words);
  }
  for (const std::string& line : command.workers) add(line, {"/bin/sh", "-c", line});
  return workers;
}

}  // namespace

int execute(const Run& command) {
  TuneOptions options = command.tuning;
  options.start = steady_now();  // reading the model counts too
  options.source = command.source.path;
  options.arguments = arguments_of(command.source);
  const LoadedTasks loaded = load_tasks(command.source);
  const TaskList& list = loaded.list;
  const std::optional<Destination> record = destination_of_record(command, list, loaded.files);
  if (names_no_budget(command)) options.limits.time = default_time(list.tasks().size());

  catch_interrupts();
  // The worker comes before the history, so that a machine that cannot tune leaves no file behind.
  const std::vector<PoolWorker> pool = pool_of(command, options);
  std::optional<Worker> worker;
  if (pool.empty()) worker.emplace(worker_options(command, options, own_worker_command()));
  History history = History::write(command.history);

  ProgressLine line;
  const auto for_kind = [&, kinds = 0](const Station& station) mutable {
    Listener listener = listener_for(line, list.tasks().size(), ++kinds == 1 ? "" : name_of(station.device) + ": ");
    listener.on_start = [&, device = station.device] { line.clear(), announce(command, list, device); };
    return listener;
  };
  const PoolListener listener{for_kind, [&](const std::string& news) { line.clear(), tell(news); }};
  const std::vector<TuneReport> reports =
      worker ? std::vector{tune(list.tasks(), options, *worker, history, listener.for_kind(worker->station()))}
             : tune_on(pool, list.tasks(), options, history, listener);
  line.clear();
  explain_time(reports.front(), options);
  print_reports(reports, command.json);
  if (record) write_record(*record, history, list.tasks().front().workload, reports.front().station);
  return conclude(reports);
}

}  // namespace qtune::cli
