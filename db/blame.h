// Whether a failure is held against its schedule. Released histories hold failures of the environment under the same
// statuses as those of candidates, so the judgement is made when a row is read, from its status and its message.
#pragma once

#include <string>

#include "db/measurement.h"

namespace qtune {

/// Whether it is a failure that may say more about the machine at that moment than about the candidate. Such a failure
/// does not bar a schedule that has also run well, and a later run tries the schedule again.
bool may_pass(const Outcome& outcome);

/// The same as a condition in SQL, on the row of measurements that is called `row`.
std::string may_pass_sql(const std::string& row);

}  // namespace qtune
