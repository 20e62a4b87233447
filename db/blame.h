// Whether a failure is held against its schedule. Released histories hold failures of the environment under the same
// statuses as those of candidates, so the judgement is made when a row is read, from its status and its message.
#pragma once

#include <string>

#include "db/measurement.h"

namespace qtune {

/// Whether the outcome is a failure that may be the machine's at that moment, and not the candidate's. Such a failure
/// does not bar a schedule that has also run well, and a later run tries the schedule again.
bool may_be_transient(const Outcome& outcome);

/// The same test as an SQL condition. `row` is the alias of the measurements table in the query.
std::string may_be_transient_sql(const std::string& row);

}  // namespace qtune
