#include "tuner/transfer.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>

#include "db/blame.h"
#include "db/nearest.h"
#include "tasks/key.h"
#include "tuner/drift.h"

namespace qtune {
namespace {

constexpr int kFewestTrials = 4;  // in a prior
constexpr std::size_t kMostPriors = 4;
constexpr std::size_t kMostRelatives = 12;  // read from the history, for all templates together
constexpr std::size_t kStaleWinners = 4;

struct Relative {
  Workload workload;
  Device device;
  double distance;
};

std::optional<Relative> relative_of(const History::Searched& names, const Workload& workload,
                                    const Device& device) try {
  const Workload theirs = parse_key(names.key, {workload.op});
  const Device where = parse_device(names.device);
  if (layout_of(theirs) != layout_of(workload) || where.target != device.target) return std::nullopt;
  return Relative{theirs, where, distance_between(workload, theirs) + distance_between(device, where)};
} catch (const std::invalid_argument&) {
  return std::nullopt;  // a later version wrote these names
}

std::vector<Measurement> stale_rows(const Ledger& ledger) {
  std::vector<Measurement> rows = ledger.all();
  std::erase_if(rows, [&](const Measurement& row) { return !ledger.criteria().is_stale(row); });
  return rows;
}

void add_priors(std::vector<Measurement> rows, Priors& priors) {
  std::erase_if(rows, [](const Measurement& row) { return may_be_transient(row.outcome); });
  // A config that was tried under several versions of its template counts with the last.
  std::map<std::string, std::map<Config, std::optional<double>>> times;
  for (const auto& [schedule, time_us] : observations_of(rows))
    times[schedule.template_name][schedule.config] = time_us;

  for (const auto& [name, by_config] : times) {
    std::vector<Sample> samples;
    for (const auto& [config, time_us] : by_config) samples.push_back({config, time_us});
    const auto timed = std::ranges::count_if(samples, [](const Sample& sample) { return sample.time.has_value(); });
    if (timed >= kFewestTrials && priors[name].size() < kMostPriors) priors[name].push_back(std::move(samples));
  }
}

}  // namespace

Priors priors_of(const Ledger& ledger) {
  const History& history = ledger.history();
  std::vector<Relative> relatives;
  for (const History::Searched& names : history.searched(operator_name(ledger.workload()), kFewestTrials)) {
    if (const auto found = relative_of(names, ledger.workload(), ledger.station().device)) relatives.push_back(*found);
  }
  std::ranges::stable_sort(relatives, {}, &Relative::distance);

  Priors priors;
  for (const auto& [workload, device, distance] : relatives | std::views::take(kMostRelatives)) {
    add_priors(distance == 0 ? stale_rows(ledger) : history.measurements(workload, device), priors);
  }
  return priors;
}

std::vector<Schedule> stale_winners(const Ledger& ledger) {
  const std::vector<Measurement> rows = stale_rows(ledger);
  const std::optional<Best> best = best_of(rows, ledger.criteria());
  if (!best) return {};
  std::vector<Schedule> winners;
  for (const Measurement& row : contenders(rows, ledger.criteria())) {
    if (row.final_uid == best->measurement.final_uid && winners.size() < kStaleWinners) winners.push_back(row.schedule);
  }
  return winners;
}

}  // namespace qtune
