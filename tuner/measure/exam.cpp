#include "tuner/measure/exam.h"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <stdexcept>

#include "base/format.h"
#include "tasks/key.h"

namespace qtune {
namespace {

std::int64_t machine_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

/// Two problems, the buffers of a candidate and of the default, and the copies in which outputs are compared.
void require_memory(const Workload& workload) {
  const std::int64_t needed = 7 * tensor_bytes(workload);
  if (needed <= machine_bytes()) return;
  throw std::invalid_argument(
      text::format("checking {} takes {} GiB of memory, and the machine has {}; tune it with fewer rows or a smaller "
                   "batch, which serves any number",
                   key_of(workload), needed >> 30, machine_bytes() >> 30));
}

}  // namespace

Exam::Exam(const Workload& workload, std::uint64_t seed) {
  require_memory(workload);
  std::future<Problem> second = std::async([&] { return make_problem(workload, 2 * seed + 1); });
  before = make_problem(workload, 2 * seed);
  after = second.get();
}

std::int64_t ExamShelf::usual_capacity() { return machine_bytes() / 8; }

std::shared_ptr<const Exam> ExamShelf::get(const Workload& workload, std::uint64_t seed) {
  const auto kept = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.seed == seed && entry.exam->before.workload == workload; });
  if (kept != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, kept);
    return kept->exam;
  }
  std::int64_t bytes = 2 * tensor_bytes(workload);
  entries_.remove_if(
      [&](const Entry& entry) { return (bytes += 2 * tensor_bytes(entry.exam->before.workload)) > capacity_bytes_; });
  entries_.push_front({seed, std::make_shared<const Exam>(workload, seed)});
  return entries_.front().exam;
}

}  // namespace qtune
