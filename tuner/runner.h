#pragma once

#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "db/measurement.h"
#include "tuner/measure/timing.h"

namespace qtune {

/// For checking and timing one candidate.
inline constexpr Seconds kDefaultTimeout(30);

struct Candidate {
  Workload workload;
  Schedule schedule;

  bool operator==(const Candidate&) const = default;
};

/// Where measurements are made.
struct Station {
  Device device;
  std::string compiler;
  std::string host;
  Hardware hardware;
  int jobs = 1;  // compilations at once
};

enum class TimingRole {
  pacer,     // timed alone; if it is right it stays loaded, until another pacer or workload is measured
  trial,     // timed in turn with its workload's pacer, if that is loaded; only then does the effort's bar count
  finalist,  // timed in turn with the other finalists
};

/// One of several runners has gone, through no fault of a candidate's.
class WorkerLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Another tuner has kept the device past the end of this run's time.
class DeviceBusy : public WorkerLost {
 public:
  using WorkerLost::WorkerLost;
};

/// A device and its clock, as the tuning loop sees them. Whatever a candidate does comes back as an Outcome; a broken
/// environment is an exception, and so is Interrupted.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual const Station& station() const = 0;
  virtual Seconds now() const = 0;
  virtual bool has_pacer(const Workload& workload) const = 0;

  struct Trial {
    Candidate candidate;
    TimingRole role = TimingRole::trial;
    Effort effort = kSearchEffort;
    std::span<const Candidate> soon;  // compiled meanwhile
    Seconds deadline = Seconds::max();
  };

  /// Gives nothing if the deadline came first.
  virtual std::optional<Outcome> run_trial(const Trial& trial) = 0;

  /// How long the last trial took once it was compiled.
  virtual Seconds last_measurement() const = 0;

  /// Gives nothing if a finalist brought the device down, since it is not known which one did.
  virtual std::optional<std::vector<Outcome>> run_final(const Workload& workload,
                                                        const std::vector<Schedule>& finalists,
                                                        const Effort& effort) = 0;
};

}  // namespace qtune
