#include "tuner/finals.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "db/blame.h"
#include "tuner/drift.h"
#include "tuner/retry.h"

namespace qtune {
namespace {

constexpr std::size_t kFewestLeaders = 2;
constexpr std::size_t kMostLeaders = 12;
constexpr std::size_t kInRunOff = 4;
constexpr int kRoundsBeforeRunOff = 47;
constexpr double kFurthestBehind = 1.2;  // a leader's time over the best
constexpr double kErrorsApart = 3;       // standard errors that tell two times apart
constexpr double kRigBytes = 4e9;        // for all the leaders together

void enter(std::vector<Schedule>& entrants, const Schedule& schedule) {
  if (std::ranges::find(entrants, schedule) == entrants.end()) entrants.push_back(schedule);
}

/// Each schedule's time, corrected for drift. A time from an earlier final replaces the trial's, so that a schedule
/// that was lucky once does not lead for ever.
std::map<Schedule, double> latest_times(const std::vector<Measurement>& rows) {
  std::map<std::string, double> default_us;  // by final
  for (const Measurement& row : rows) {
    if (row.in_final() && row.is_default && row.ok()) default_us[row.final_uid] = row.outcome.time_us;
  }
  std::map<Schedule, double> times_us;
  DriftCorrection correction;
  for (Measurement row : rows) {
    if (default_us.contains(row.final_uid)) row.outcome.pacer_us = default_us.at(row.final_uid);
    if (const std::optional<double> time_us = correction.add(row)) times_us[row.schedule] = *time_us;
  }
  return times_us;
}

std::vector<Schedule> entrants_of(const Ledger& ledger, std::size_t leaders) {
  const std::vector<Measurement> fresh = ledger.fresh();
  const std::map<Schedule, double> times_us = latest_times(fresh);
  std::vector<Measurement> sorted = contenders(fresh, ledger.criteria());
  std::ranges::stable_sort(sorted, {}, [&](const Measurement& row) { return times_us.at(row.schedule); });

  std::vector<Schedule> entrants;
  for (const Measurement& row : sorted) {
    const bool is_near = times_us.at(row.schedule) <= kFurthestBehind * times_us.at(sorted.front().schedule);
    if ((is_near && entrants.size() < leaders) || row.schedule == ledger.default_schedule()) {
      enter(entrants, row.schedule);
    }
  }
  // What a lookup gives now, stale or not, must be beaten here or stay.
  if (const auto reigning = best_of(ledger.all(), ledger.criteria())) {
    enter(entrants, reigning->measurement.schedule);
  }
  return entrants;
}

std::vector<Measurement> hold_final(Ledger& ledger, Runner& runner, std::vector<Schedule> entrants,
                                    const Effort& effort) {
  std::vector<Measurement> rows;
  const auto meet = [&] {
    return entrants.empty() ? std::nullopt : runner.run_final(ledger.workload(), entrants, effort);
  };
  auto outcomes = meet();
  if (!outcomes) {
    // An entrant brought the worker down. Each runs alone to tell which, and the final is held again without it.
    std::erase_if(entrants, [&](const Schedule& schedule) {
      const Measurement alone = ledger.row_of(schedule, *runner.run_trial({{ledger.workload(), schedule}}));
      if (!alone.ok()) rows.push_back(alone);
      return !alone.ok();
    });
    outcomes = meet();
  }
  for (std::size_t i = 0; outcomes && i < entrants.size(); ++i) {
    rows.push_back(ledger.row_of(entrants[i], outcomes->at(i)));
  }
  ledger.add_final(rows);
  return rows;
}

/// The entrants of a run-off: the winner, the schedules that may be as fast, and the default. None if the winner is
/// clear, or if the times are already as precise as a final needs.
std::vector<Schedule> run_off_of(std::vector<Measurement> rows) {
  std::erase_if(rows, [](const Measurement& row) { return !row.ok(); });
  std::ranges::stable_sort(rows, {}, [](const Measurement& row) { return row.outcome.time_us; });
  const auto error_of = [](const Measurement& row) { return standard_error(row.outcome.spread, row.outcome.samples); };

  std::vector<Schedule> entrants;
  for (const Measurement& row : rows | std::views::drop(1)) {
    const double error = std::hypot(error_of(row), error_of(rows.front()));
    const double gap = row.outcome.time_us / rows.front().outcome.time_us - 1;
    const bool in_doubt = gap < kErrorsApart * error && error > std::sqrt(2) * kFinalEffort.precision;
    if (in_doubt && entrants.size() + 1 < kInRunOff) entrants.push_back(row.schedule);
  }
  if (entrants.empty()) return {};
  enter(entrants, rows.front().schedule);
  const auto baseline = std::ranges::find_if(rows, &Measurement::is_default);
  if (baseline != rows.end()) enter(entrants, baseline->schedule);
  return entrants;
}

Effort effort_within(Seconds time, int most_rounds) {
  Effort effort = kFinalEffort;
  effort.most_rounds = most_rounds;
  effort.warm_up = std::clamp(time / 8, Seconds(0), kFinalEffort.warm_up);
  effort.limit = std::clamp(time - effort.warm_up, Seconds(0), kFinalEffort.limit);
  return effort;
}

}  // namespace

bool needs_final(const Ledger& ledger) {
  std::vector<Measurement> rows = without_retried(ledger.all());
  std::erase_if(rows, [](const Measurement& row) { return row.is_drift_check; });
  if (rows.size() < 2) return false;
  std::erase_if(rows, [&](const Measurement& row) { return ledger.criteria().is_stale(row); });
  const std::int64_t latest_us = rows.empty() ? 0 : rows.back().created_at_us;
  std::erase_if(rows, [&](const Measurement& row) { return !row.in_final() || row.created_at_us != latest_us; });
  return std::ranges::none_of(rows, &Measurement::ok) ||
         std::ranges::any_of(rows, may_be_transient, &Measurement::outcome);
}

Seconds shortest_finals(Seconds per_entry) { return 2 * (kFewestLeaders + 1) * per_entry; }

Seconds longest_finals(Seconds per_entry) {
  return (kMostLeaders + kInRunOff + 3) * per_entry + 2 * (kFinalEffort.warm_up + kFinalEffort.limit);
}

std::vector<Measurement> hold_finals(Ledger& ledger, Runner& runner, const Allowance& allowance) {
  const Seconds time = std::min(allowance.time, longest_finals(allowance.per_entry));
  const bool is_unlimited = allowance.time == Seconds::max();
  const Seconds end = runner.now() + time;
  const auto time_for_rounds = [&](const std::vector<Schedule>& entrants) {
    return is_unlimited ? Seconds::max() : end - runner.now() - entrants.size() * allowance.per_entry;
  };

  const double affordable = std::min(allowance.time / (4 * allowance.per_entry),
                                     kRigBytes / static_cast<double>(tensor_bytes(ledger.workload())));
  const auto leaders = static_cast<std::size_t>(std::clamp<double>(affordable, kFewestLeaders, kMostLeaders));
  const std::vector<Schedule> entrants = entrants_of(ledger, leaders);
  if (entrants.size() <= kInRunOff + 1) {
    return hold_final(ledger, runner, entrants, effort_within(time_for_rounds(entrants), kFinalEffort.most_rounds));
  }

  const Seconds time_for_both = time_for_rounds(entrants) - (kInRunOff + 1) * allowance.per_entry;
  std::vector<Measurement> rows =
      hold_final(ledger, runner, entrants, effort_within(time_for_both / 2, kRoundsBeforeRunOff));
  const std::vector<Schedule> run_off = run_off_of(rows);
  // A run-off supersedes the first final, so it is skipped if too little time is left to be more precise.
  if (run_off.empty() || time_for_rounds(run_off) < std::max(time_for_both / 4, Seconds(0))) return rows;
  const Effort effort = effort_within(time_for_rounds(run_off), kFinalEffort.most_rounds);
  std::ranges::copy(hold_final(ledger, runner, run_off, effort), std::back_inserter(rows));
  return rows;
}

std::vector<Measurement> hold_rematch(Ledger& ledger, Runner& runner) {
  std::vector<Schedule> entrants = entrants_of(ledger, /*leaders=*/0);
  enter(entrants, ledger.default_schedule());
  return hold_final(ledger, runner, entrants, kFinalEffort);
}

}  // namespace qtune
