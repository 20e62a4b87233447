#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "search/space.h"

namespace qtune {

/// Chooses what to measure next in one space.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// Valid configs, none of them proposed or observed before. Fewer than `count` means that the space is used up.
  virtual std::vector<Config> propose(int count) = 0;

  /// A result, with no time for a failure. The config need not have been proposed: it may come from a history.
  virtual void observe(const Config& config, std::optional<double> time_us) = 0;
};

/// The default comes first.
std::vector<std::string> strategy_names();

/// Throws std::invalid_argument for an unknown name.
std::unique_ptr<Strategy> make_strategy(const std::string& name, Space space, std::uint64_t seed);

}  // namespace qtune
