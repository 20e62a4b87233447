#include "tuner/worker/worker.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace qtune {
namespace {

using protocol::Failure;
using protocol::Outcomes;
using protocol::Reply;

constexpr int kMostAttempts = 2;
constexpr Seconds kTimeToOpen(120);
constexpr Seconds kTimeToCompile(120);
constexpr double kSlowestReferenceMacsPerSecond = 1e8;

Reply throw_if_error(Reply reply) {
  const auto* const error = std::get_if<protocol::Error>(&reply);
  if (error == nullptr) return reply;
  if (error->bad_input) throw std::invalid_argument(error->message);
  throw std::runtime_error(error->message);
}

bool is_wrong(const Outcome& outcome) { return outcome.status == Status::wrong; }

}  // namespace

Worker::Worker(WorkerOptions options) : options_(std::move(options)), hello_(start()) {}

protocol::Hello Worker::start() {
  const Reply reply =
      throw_if_error(process_.emplace(options_.command).ask(protocol::Open{options_.choice}, kTimeToOpen));
  if (const auto* failure = std::get_if<Failure>(&reply)) {
    throw std::runtime_error("the worker could not open its device (" + failure->outcome.message +
                             "); tune selftest tries that in the open");
  }
  return std::get<protocol::Hello>(reply);
}

void Worker::restart() {
  options_.choice.target = hello_.device.target;  // a GPU that has gone is an error, not a reason to use the CPU
  const protocol::Hello hello = start();
  if (hello.device != hello_.device || hello.compiler != hello_.compiler) {
    throw std::runtime_error("the device or the compiler changed during the run; repeat the command");
  }
}

Worker::Result Worker::measure(const protocol::Prepare& work, bool is_final) {
  const Seconds time_for_reference(static_cast<double>(macs(work.workload)) / kSlowestReferenceMacsPerSecond);
  Reply reply = throw_if_error(process_->ask(work, kTimeToCompile + time_for_reference));
  const bool prepared = std::holds_alternative<Outcomes>(reply);
  if (prepared) {
    const Seconds timeout = options_.timeout * work.now.size() + (is_final ? 2 * kFinalEffort.limit : Seconds(0));
    reply = throw_if_error(process_->ask(protocol::Measure{is_final}, timeout));
  }
  // Restarting comes before the outcome is given: if the device is gone, the candidate was not to blame. A wrong
  // kernel may have written anywhere.
  const auto* const outcomes = std::get_if<Outcomes>(&reply);
  if (outcomes == nullptr || std::ranges::any_of(outcomes->each, is_wrong)) restart();
  return {reply, prepared};
}

Outcome Worker::run_trial(const Workload& workload, std::span<const Schedule> batch) {
  for (int attempt = 1;; ++attempt) {
    protocol::Prepare work{workload, options_.seed, {batch.front()}};
    if (trials_without_lookahead_ == 0) work.soon.assign(batch.begin() + 1, batch.end());
    const auto [reply, prepared] = measure(work, /*is_final=*/false);
    const auto* const failure = std::get_if<Failure>(&reply);
    Outcome outcome = failure != nullptr ? failure->outcome : std::get<Outcomes>(reply).each.at(0);

    // A compiler that crashed or hung may have been at a later candidate. Going through the batch one by one tells.
    const bool in_doubt = !prepared && !work.soon.empty();
    if (in_doubt) trials_without_lookahead_ = batch.size();
    if (attempt < kMostAttempts && (in_doubt || may_pass(outcome.status))) continue;
    if (trials_without_lookahead_ > 0) --trials_without_lookahead_;
    outcome.attempts = attempt;
    return outcome;
  }
}

std::optional<std::vector<Outcome>> Worker::run_final(const Workload& workload,
                                                      const std::vector<Schedule>& finalists) {
  const Reply reply = measure({workload, options_.seed, finalists}, /*is_final=*/true).reply;
  const auto* const outcomes = std::get_if<Outcomes>(&reply);
  return outcomes != nullptr ? std::optional(outcomes->each) : std::nullopt;
}

}  // namespace qtune
