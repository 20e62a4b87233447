// A device's speed drifts within a run and differs between runs, so a task's times compare only through the default's.
#pragma once

#include <optional>
#include <vector>

#include "db/measurement.h"

namespace qtune {

/// The default's time when the row was measured. The pacer is the default, timed in turn with a candidate; the
/// default's own rows give their own time.
std::optional<double> pace_of(const Measurement& row);

/// Restates one task's times as they would have been when its default was first timed.
class DriftCorrection {
 public:
  /// Takes the task's trials and drift checks, oldest first. A row without a pace of its own has the latest one.
  std::optional<double> add(const Measurement& row);

  /// The default's first time, to which all others are scaled.
  std::optional<double> default_us() const { return first_us_; }

 private:
  std::optional<double> first_us_;
  std::optional<double> latest_us_;
};

struct Observation {
  Schedule schedule;
  std::optional<double> time_us;  // corrected; none for a failure
};

/// The search trials among one task's measurements.
std::vector<Observation> observations_of(const std::vector<Measurement>& rows);

}  // namespace qtune
