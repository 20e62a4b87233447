// What the tuner and `tune worker` say to each other: one line of JSON asks, and one answers. Schedules travel, and
// code never does. docs/architecture.md shows an exchange.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "db/measurement.h"
#include "tuner/measure/toolchain.h"

namespace qtune::protocol {

inline constexpr int kVersion = 1;

/// Comes first. Answered by Hello.
struct Open {
  TargetChoice choice;
};

/// Names the task, and readies `now` for measuring. `soon` is compiled in the background. Answered by Outcomes, with
/// none in it.
struct Prepare {
  Workload workload;
  std::uint32_t seed = 0;
  std::vector<Schedule> now;
  std::vector<Schedule> soon;
};

/// Measures what was last prepared, side by side. Answered by Outcomes, one for each.
struct Measure {
  bool is_final = false;
};

using Request = std::variant<Open, Prepare, Measure>;

struct Hello {
  Device device;
  std::string compiler;
  std::string host;
  Hardware hardware;
  int jobs = 1;  // compilations at once
};

struct Outcomes {
  std::vector<Outcome> each;
};

/// The request failed as a whole, in a way that a candidate can cause. The worker then exits.
struct Failure {
  Outcome outcome;
};

/// The environment is broken, or the request was bad. The worker then exits.
struct Error {
  std::string message;
  bool bad_input = false;
};

using Reply = std::variant<Hello, Outcomes, Failure, Error>;

/// With the newline.
std::string encode(const Request& request);
std::string encode(const Reply& reply);

/// Each throws std::invalid_argument for a line that is not of this protocol and this version of qtune.
Request decode_request(const std::string& line);
Reply decode_reply(const std::string& line);

}  // namespace qtune::protocol
