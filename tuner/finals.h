// A search keeps the least of many noisy times, which flatters the luckiest. Finals time the leaders afresh.
#pragma once

#include <vector>

#include "tuner/ledger.h"

namespace qtune {

/// Whether there is a trial newer than the last final, or that final lost an entrant to a failure that may be
/// transient. A task with a single measurement has nothing to compare, and needs no final.
bool needs_final(const Ledger& ledger);

/// What a task's finals may take. With little time they have fewer entrants and rounds, but they do take place.
struct Allowance {
  Seconds time = Seconds::max();
  Seconds per_entry{0};  // for loading and checking one entrant
};

/// The least and the most that finals can use.
Seconds shortest_finals(Seconds per_entry);
Seconds longest_finals(Seconds per_entry);

/// Times the leaders, the default and the current best side by side. If noise leaves several in doubt, a longer run-off
/// times them again with the default. Gives the rows that were added to the history.
std::vector<Measurement> hold_finals(Ledger& ledger, Runner& runner, const Allowance& allowance);

/// A final of the current best and the default alone.
std::vector<Measurement> hold_rematch(Ledger& ledger, Runner& runner);

}  // namespace qtune
