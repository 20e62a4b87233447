#include "tuner/measure/trial.h"

#include <unistd.h>

#include <algorithm>
#include <list>

#include "runtime/hash.h"
#include "tasks/key.h"
#include "text/format.h"
#include "tuner/measure/rig.h"

namespace qtune {
namespace {

struct Entrant {
  Entrant(Backend& backend, const Kernel& kernel, const Workload& workload, Outcome& result)
      : rig(backend, kernel.plan, kernel.binary, workload), outcome(result) {}

  bool passes(const std::optional<std::string>& fault, const char* when) {
    if (fault) outcome = {.status = Status::wrong, .message = when + *fault, .binary_hash = outcome.binary_hash};
    return !fault;
  }

  Rig rig;
  Outcome& outcome;
};

/// How long the host waits for one inference: the least of a few tries, unless it is slow anyway.
Seconds waiting_time(Backend& backend, Rig& rig) {
  Seconds least = Seconds::max();
  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    rig.run();
    backend.synchronize();
    least = std::min<Seconds>(least, std::chrono::steady_clock::now() - start);
    if (least > kSearchEffort.limit) break;
  }
  return least;
}

/// Two problems, a rig's buffers, and the copies in which an output is poisoned and compared.
void require_memory(const Workload& workload) {
  const auto [m, n, k] = product_of(workload);
  const std::int64_t residual_bytes = workload.epilogue.residual ? bytes_of(*workload.epilogue.residual) : 0;
  const std::int64_t needed = 5 * (m * k + k * n) + (5 * bytes_of(workload.out) + 3 * residual_bytes) * m * n;
  const std::int64_t present = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (needed <= present) return;
  throw std::invalid_argument(text::format(
      "checking {} takes {} GiB of memory, and the machine has {}; tune it with fewer rows, which serves any number",
      key_of(workload), needed >> 30, present >> 30));
}

}  // namespace

Exam::Exam(const Workload& workload, std::uint64_t seed) {
  require_memory(workload);
  before = make_problem(workload, 2 * seed);
  after = make_problem(workload, 2 * seed + 1);
}

std::vector<Outcome> measure(Backend& backend, const Exam& exam, const std::vector<Kernel>& kernels,
                             const Effort& effort) {
  std::vector<Outcome> outcomes(kernels.size());
  std::list<Entrant> entrants;
  Seconds slowest(0);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    outcomes[i].binary_hash = hash_of({std::string_view(kernels[i].binary.code)});
    Entrant& entrant = entrants.emplace_back(backend, kernels[i], exam.before.workload, outcomes[i]);
    if (entrant.passes(entrant.rig.check(exam.before), "")) {
      slowest = std::max(slowest, waiting_time(backend, entrant.rig));
    } else {
      entrants.pop_back();
    }
  }
  if (entrants.empty()) return outcomes;

  // All get the same number, so that whatever a sample costs beside its kernels weighs the same on each.
  std::vector<Stopwatch> stopwatches;
  for (Entrant& entrant : entrants) {
    entrant.rig.poison_output();
    stopwatches.push_back(entrant.rig.stopwatch(inferences_per_sample(slowest)));
  }
  const std::vector<Timing> timings = time_interleaved(stopwatches, effort);
  stopwatches.clear();

  auto timing = timings.begin();
  for (Entrant& entrant : entrants) {
    const auto [median_us, spread, samples] = *timing++;
    if (!entrant.passes(entrant.rig.verify(), "while being timed, ")) continue;
    if (!entrant.passes(entrant.rig.check(exam.after), "after being timed, ")) continue;
    entrant.outcome.time_us = median_us;
    entrant.outcome.spread = spread;
    entrant.outcome.samples = samples;
  }
  return outcomes;
}

}  // namespace qtune
