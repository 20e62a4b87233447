#include "base/format.h"
#include "db/exchange/exchange.h"
#include "tasks/key.h"

namespace qtune {

std::vector<History::PeerTime> peer_times_of(autotvm::Log& log, const Device& device) {
  std::vector<History::PeerTime> times;
  for (auto [target, name, workload, layout, best_us] : log.records) {
    const std::string record = text::format("{} for {}", name, key_of(workload));
    if (!target.starts_with(device.target == Target::cuda ? "cuda" : "llvm")) {
      log.skipped.push_back({record, text::format("its target is '{}', which '{}' is not", target, name_of(device))});
    } else if (!best_us) {
      log.skipped.push_back({record, "every measurement of it failed"});
    } else {
      for (const Layout ours : kImageLayouts) {
        if (layout == name_of(ours)) workload = with_layout(workload, ours);
      }
      times.push_back({workload, "autotvm", name, layout, *best_us});
    }
  }
  return times;
}

}  // namespace qtune
