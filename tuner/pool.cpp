#include "tuner/pool.h"

#include <algorithm>
#include <thread>

#include "base/format.h"
#include "tuner/interrupt.h"
#include "tuner/loop.h"

namespace qtune {
namespace {

class WorkerPool {
 public:
  WorkerPool(const std::vector<Task>& tasks, const TuneOptions& options, History& history, const PoolListener& listener,
             Seconds patience)
      : tasks_(tasks),
        options_(options),
        history_(history),
        listener_(listener),
        patient_until_(steady_now() + patience) {}

  /// The whole life of one thread.
  void serve(const PoolWorker& worker, std::size_t position) try {
    if (const std::unique_ptr<Runner> runner = start(worker)) {
      const std::scoped_lock lock(monitor_.mutex);
      const Station& station = runner->station();
      listener_.on_news(
          text::format("worker '{}' has joined: '{}' on {}", worker.name, name_of(station.device), station.host));
      try {
        loop_for(station, position).work(*runner);
      } catch (const WorkerLost& cause) {
        listener_.on_news(text::format("worker '{}' is lost ({}); others of its kind take over its trials", worker.name,
                                       cause.what()));
      }
    }
  } catch (const Interrupted&) {
    stop([&] { interrupted_ = true; });
  } catch (const std::exception&) {
    stop([&] { error_ = std::current_exception(); });
  }

  /// Call it once every thread has ended.
  std::vector<TuneReport> reports() {
    if (error_) std::rethrow_exception(error_);
    if (teams_.empty() && interrupted_) throw Interrupted{};
    if (teams_.empty())
      throw std::runtime_error("no worker has started; try its command by hand, or give it more --time");
    teams_.sort([](const Team& one, const Team& other) { return one.first_worker < other.first_worker; });
    std::vector<TuneReport> all;
    for (const Team& team : teams_) all.push_back(team.loop->report(interrupted_));
    return all;
  }

 private:
  /// The workers of one kind.
  struct Team {
    std::unique_ptr<TuningLoop> loop;
    std::size_t first_worker;
  };

  std::unique_ptr<Runner> start(const PoolWorker& worker) {
    std::string news = "had not started when the run ended";
    try {
      if (std::unique_ptr<Runner> runner = worker.start([this] { return needs_no_more_workers(); })) return runner;
    } catch (const std::exception& error) {
      news = text::format("is left out: {}", error.what());
    }
    const std::scoped_lock lock(monitor_.mutex);
    listener_.on_news(text::format("worker '{}' {}", worker.name, news));
    return nullptr;
  }

  bool needs_no_more_workers() {
    const std::scoped_lock lock(monitor_.mutex);
    const Seconds now = steady_now();
    if (monitor_.stopped || now - options_.start > options_.limits.time.value_or(Seconds::max())) return true;
    return now > patient_until_ && !teams_.empty() &&
           std::ranges::all_of(teams_, [](const Team& team) { return team.loop->is_finished(); });
  }

  TuningLoop& loop_for(const Station& station, std::size_t position) {
    for (auto& [loop, first_worker] : teams_) {
      if (loop->station().device != station.device || loop->station().compiler != station.compiler) continue;
      first_worker = std::min(first_worker, position);
      return *loop;
    }
    auto loop =
        std::make_unique<TuningLoop>(tasks_, options_, station, history_, listener_.for_kind(station), monitor_);
    return *teams_.emplace_back(std::move(loop), position).loop;
  }

  void stop(const std::function<void()>& note_why) {
    const std::scoped_lock lock(monitor_.mutex);
    note_why();
    monitor_.stopped = true;
    monitor_.changed.notify_all();
  }

  const std::vector<Task>& tasks_;
  const TuneOptions& options_;
  History& history_;
  const PoolListener& listener_;
  Seconds patient_until_;
  Monitor monitor_;
  std::list<Team> teams_;
  bool interrupted_ = false;
  std::exception_ptr error_;
};

}  // namespace

std::vector<TuneReport> tune_on(const std::vector<PoolWorker>& workers, const std::vector<Task>& tasks,
                                const TuneOptions& options, History& history, const PoolListener& listener,
                                Seconds patience) {
  WorkerPool pool(tasks, options, history, listener, patience);
  std::vector<std::jthread> threads;
  threads.reserve(workers.size());
  for (std::size_t i = 0; i < workers.size(); ++i) threads.emplace_back([&, i] { pool.serve(workers[i], i); });
  threads.clear();
  return pool.reports();
}

}  // namespace qtune
