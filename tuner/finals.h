// A search keeps the least of many noisy times, which flatters the luckiest. Finals time the leaders afresh.
#pragma once

#include <vector>

#include "tuner/ledger.h"

namespace qtune {

/// Whether a trial has come since the last final, with anything to hold it against; or whether that final lost an
/// entrant to a failure that may have passed.
bool needs_final(const Ledger& ledger);

/// What a task's finals may take. With little time they have fewer entrants and rounds, but they do take place.
struct Allowance {
  Seconds time = Seconds::max();
  Seconds per_entry{0};  // for loading and checking one entrant
};

/// The least and the most that finals can use.
Seconds shortest_finals(Seconds per_entry);
Seconds longest_finals(Seconds per_entry);

/// Times the leaders, the default and the reigning best side by side. If several are left that the noise does not
/// tell apart, those meet the default again for longer. Gives the rows that it added.
std::vector<Measurement> hold_finals(Ledger& ledger, Runner& runner, const Allowance& allowance);

/// A final of the reigning best and the default alone.
std::vector<Measurement> hold_rematch(Ledger& ledger, Runner& runner);

}  // namespace qtune
