#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/conditions.h"
#include "templates/registry.h"

namespace qtune {

enum class Status { ok, compile_error, launch_error, crash, timeout, no_memory, wrong };

std::string_view name_of(Status status);
std::optional<Status> parse_status(std::string_view name);

/// What became of one candidate.
struct Outcome {
  Status status = Status::ok;
  std::string message;  // of a failure
  double time_us = 0;   // the median of the samples, for one inference; only if ok
  double spread = 0;    // their interquartile range over the median
  int samples = 0;
  int attempts = 1;
  std::string binary_hash;  // of the code that was checked

  std::optional<double> pacer_us;  // the default's time, if the two were timed in turn
  Conditions conditions;           // the GPU's, at the end of the timing
  std::string worker;              // its host and card, where a run has several
};

/// A row of the history. Whoever holds it knows its task and its device.
struct Measurement {
  Schedule schedule;
  std::string template_version;
  std::string compiler;
  bool is_default = false;
  Outcome outcome;

  // Set when the row is read from a history.
  std::string uid;
  std::string final_uid;  // shared by the rows of one final; otherwise empty
  std::int64_t created_at_us = 0;
  bool is_drift_check = false;  // the default, timed again

  bool ok() const { return outcome.status == Status::ok; }
  bool in_final() const { return !final_uid.empty(); }
  bool in_search() const { return !in_final() && !is_drift_check; }
};

/// How the template or the compiler has changed since the measurement; nothing if it is fresh. Without a `compiler`,
/// only the template is compared.
std::optional<std::string> why_stale(const Measurement& measurement, const Registry& registry,
                                     const std::optional<std::string>& compiler);

}  // namespace qtune
