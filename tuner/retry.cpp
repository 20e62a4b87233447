#include "tuner/retry.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "db/blame.h"

namespace qtune {

std::vector<Schedule> schedules_to_retry(const std::vector<Measurement>& rows) {
  constexpr int kMostTimeouts = 2;
  std::vector<Schedule> schedules;
  std::map<Schedule, int> timeouts;
  std::set<Schedule> settled;
  for (const Measurement& row : rows) {
    if (!row.in_search()) continue;
    if (row.outcome.status == Status::timeout && !row.is_default) ++timeouts[row.schedule];
    if (!may_be_transient(row.outcome)) {
      settled.insert(row.schedule);
    } else if (std::ranges::count(schedules, row.schedule) == 0) {
      schedules.push_back(row.schedule);
    }
  }
  std::erase_if(schedules,
                [&](const Schedule& each) { return settled.contains(each) || timeouts[each] >= kMostTimeouts; });
  return schedules;
}

std::vector<Measurement> without_retried(std::vector<Measurement> rows) {
  std::vector<Measurement> kept;
  std::set<Schedule> measured_later;
  std::set<Schedule> searched_later;
  for (Measurement& row : std::views::reverse(rows)) {
    // Only a later trial replaces a trial, so that the count of trials stays the count of schedules tried.
    const bool was_retried =
        row.in_search() ? searched_later.contains(row.schedule) : measured_later.contains(row.schedule);
    measured_later.insert(row.schedule);
    if (row.in_search()) searched_later.insert(row.schedule);
    if (!was_retried || !may_be_transient(row.outcome)) kept.push_back(std::move(row));
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace qtune
