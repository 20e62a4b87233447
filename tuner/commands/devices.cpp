#include "tuner/commands/devices.h"

#include "base/format.h"
#include "tuner/runner.h"

namespace qtune {

Device device_of(const std::optional<std::string>& named, TargetChoice choice) {
  if (named && named != "cpu") return parse_device(*named);
  if (named) choice.target = Target::cpu;
  return choose_device(choice);
}

std::optional<std::string> compiler_for(const Device& device, const Feedback& feedback) try {
  return open_compiler(device)->identity();
} catch (const std::runtime_error& error) {
  feedback.notice(text::format("a change of compiler cannot be noticed: {}", error.what()));
  return std::nullopt;
}

std::function<void(const Wait&)> wait_until(Seconds end, const Feedback& feedback) {
  constexpr Seconds kUsualTurn(5);
  return [=, told = false, told_of_suspension = false](const Wait& wait) mutable {
    if (steady_now() > end && (wait.holder_is_suspended || wait.so_far > kUsualTurn)) {
      throw DeviceBusy(text::format("the time is over, and {}; let that process finish, or end it", wait.holder));
    }
    const bool is_news = !told || (wait.holder_is_suspended && !told_of_suspension);
    if (!is_news) return;
    told = true;
    told_of_suspension = wait.holder_is_suspended;
    feedback.notice(text::format("another tuner is using this device, so the two take turns: {}", wait.holder));
  };
}

}  // namespace qtune
