// How `tune run` ends. There is a report for each kind of device that took part.
#pragma once

#include <vector>

#include "tuner/tuner.h"

namespace qtune::cli {

void print_reports(const std::vector<TuneReport>& reports, bool json);

/// Says what went wrong, if anything did, and gives the exit status.
int conclude(const std::vector<TuneReport>& reports);

}  // namespace qtune::cli
