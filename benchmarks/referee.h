// Does all of a benchmark's work on the device, in a child process. A peer that throws, crashes, hangs or spoils the
// GPU's context is left out of that task, with a line on stderr, and the task is timed again without it in a new child.
#pragma once

#include <array>
#include <csignal>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "benchmarks/child.h"
#include "benchmarks/turns.h"

namespace qtune::bench {

/// The multiply-adds that a device can do in a microsecond.
using MeasurePeak = std::function<double(const Device& device)>;

struct Setup {
  TargetChoice choice;
  std::map<std::string, std::string> histories;  // paths, by column
  std::vector<PeerSource> peers;
  std::string folders;  // of the peers' libraries
  MeasurePeak measure_peak;
  int rounds = 15;
};

/// Each function throws std::runtime_error for a failure that is no peer's.
class Referee {
 public:
  /// Once `stopped` is set, no failure is laid to a peer, and nothing is tried again.
  Referee(Setup setup, const volatile std::sig_atomic_t& stopped);

  /// The device, its state and the versions of all that takes part, by name.
  std::map<std::string, std::string> describe();

  double peak_macs_per_us();
  TaskTimes time(const Workload& workload);

 private:
  using Name = std::array<char, 64>;

  /// Gives the library that was at work when the child failed, after saying so. Throws the error if that was none.
  std::string blame(const std::runtime_error& error, const std::string& occasion) const;
  nlohmann::json ask(const nlohmann::json& request);
  void start_child();

  Setup setup_;
  const volatile std::sig_atomic_t& stopped_;
  std::shared_ptr<Name> at_work_;  // a peer's library, or empty; in memory that the child shares
  std::optional<Child> child_;
};

}  // namespace qtune::bench
