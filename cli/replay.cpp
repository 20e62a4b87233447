#include "search/strategies/replay.h"

#include <nlohmann/json.hpp>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace qtune::cli {

int execute(const Replay& command) {
  const bool sensible = command.stop_within.value_or(1) >= 1 && command.stop_within.value_or(1) <= 1000;
  if (!sensible)
    throw std::invalid_argument("--stop-within is a factor of the best time; give 1 to 1000, such as 1.05");
  std::vector<std::string> paths = command.priors;
  paths.insert(paths.begin(), command.space);
  std::vector<Recording> priors = read_recordings(paths);
  const Recording space = std::move(priors.front());
  priors.erase(priors.begin());

  const std::vector<std::size_t> rows =
      replay(space, {command.strategy, command.seed, command.trials, command.batch, command.stop_within},
             {.priors = std::move(priors)});

  const std::optional<double> best_ms = best_time(space);
  std::optional<double> found_ms;
  std::vector<std::vector<std::string>> table{{"trial", "row", "time ms", "of the best"}};
  for (std::size_t trial = 0; trial < rows.size(); ++trial) {
    const std::optional<double> time_ms = space[rows[trial]].time;
    if (!time_ms || (found_ms && found_ms <= time_ms)) continue;
    found_ms = time_ms;
    table.push_back({std::to_string(trial + 1), std::to_string(rows[trial]), text::format("{:.6g}", *time_ms),
                     fixed(*time_ms / *best_ms, 3, "x")});
  }
  if (command.json) {
    print_json({{"strategy", command.strategy},
                {"rows", rows},
                {"found_ms", found_ms ? Json(*found_ms) : Json()},
                {"best_ms", best_ms ? Json(*best_ms) : Json()}});
  } else {
    tell(text::format("{} measured {} of {}; these were the best so far", command.strategy, rows.size(),
                      counted(space.size(), "row")));
    print_table("rrrr", table);
  }
  return kDone;
}

}  // namespace qtune::cli
