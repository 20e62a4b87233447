#include "tuner/retime.h"

#include <algorithm>
#include <map>

#include "tasks/key.h"
#include "tuner/finals.h"

namespace qtune {

void retime(const std::vector<AuditedRecord>& records, Runner& runner, History& history,
            const std::function<void(std::size_t, const Outcome&)>& on_done) {
  const Station& station = runner.station();
  Run run{.device = station.device,
          .qtune_version = QTUNE_VERSION,
          .strategy = "audit",
          .host = station.host,
          .hardware = station.hardware,
          .compiler = station.compiler};
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (records[i].device != name_of(station.device) || records[i].state == AuditedRecord::State::invalid) continue;
    run.tasks.push_back({parse_key(records[i].key)});
    positions.push_back(i);
  }
  if (positions.empty()) return;

  const RunId id = history.add_run(run);
  for (std::size_t i = 0; i < positions.size(); ++i) {
    Ledger ledger(run.tasks[i], station, history, id);
    const std::optional<Best> best = best_of(ledger.all(), ledger.criteria());
    for (const Measurement& row : hold_rematch(ledger, runner)) {
      if (best && row.schedule == best->measurement.schedule) on_done(positions[i], row.outcome);
    }
  }
}

}  // namespace qtune
