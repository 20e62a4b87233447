#include "cli/waiting.h"

#include "base/format.h"
#include "cli/output.h"
#include "tuner/runner.h"

namespace qtune::cli {

std::function<void(const Wait&)> wait_until(Seconds end) {
  constexpr Seconds kUsualTurn(5);
  return [=, told = false, told_of_suspension = false](const Wait& wait) mutable {
    if (steady_now() > end && (wait.holder_is_suspended || wait.so_far > kUsualTurn)) {
      throw DeviceBusy(text::format("the time is over, and {}; let that process finish, or end it", wait.holder));
    }
    if (told && (told_of_suspension || !wait.holder_is_suspended)) return;
    told = true;
    told_of_suspension = wait.holder_is_suspended;
    tell(text::format("another tuner is using this device, so the two take turns: {}", wait.holder));
  };
}

}  // namespace qtune::cli
