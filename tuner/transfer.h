// What the history knows that bears on a task, beyond the task's own fresh trials.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "search/strategies/strategy.h"
#include "tuner/ledger.h"

namespace qtune {

/// For each template's name, its priors, the nearest first.
using Priors = std::map<std::string, std::vector<std::vector<Sample>>>;

/// The trials of the nearest other shapes and devices, and the task's own stale ones.
Priors priors_of(const Ledger& ledger);

/// The best and its runners-up from before the template or the compiler changed, if they are still valid.
std::vector<Schedule> stale_winners(const Ledger& ledger);

}  // namespace qtune
