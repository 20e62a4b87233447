#include <nlohmann/json.hpp>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace qtune::cli {

int execute(const ReplayCommand& command) {
  const auto [rows, gains, rows_in_space, best_ms] = replay_files(command.space, command.priors, command);
  if (command.json) {
    print_json({{"strategy", command.strategy},
                {"rows", rows},
                {"found_ms", gains.empty() ? Json() : Json(gains.back().time_ms)},
                {"best_ms", number_or_null(best_ms)}});
    return kDone;
  }
  std::vector<std::vector<std::string>> table{{"trial", "row", "time ms", "of the best"}};
  for (const auto& [trial, row, time_ms] : gains) {
    table.push_back({std::to_string(trial), std::to_string(row), text::format("{:.6g}", time_ms),
                     fixed(time_ms / *best_ms, 3, "x")});
  }
  tell(text::format("{} measured {} of {}; these were the best so far", command.strategy, rows.size(),
                    counted(rows_in_space, "row")));
  print_table("rrrr", table);
  return kDone;
}

}  // namespace qtune::cli
