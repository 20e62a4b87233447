#include "cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <indicators/progress_bar.hpp>
#include <iostream>

#include "base/format.h"
#include "base/printable.h"
#include "cli/output.h"

namespace qtune::cli {

namespace option = indicators::option;

constexpr std::chrono::seconds kLogPeriod(30);

ProgressLine::ProgressLine() {
  if (isatty(STDERR_FILENO) == 0) return;
  bar_ = std::make_unique<indicators::ProgressBar>(option::BarWidth{16}, option::Stream{std::cerr});
}

ProgressLine::~ProgressLine() { clear(); }

void ProgressLine::show(double fraction, const std::string& text) {
  if (!bar_) {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_line_ < kLogPeriod) return;
    last_line_ = now;
    tell(text);
    return;
  }
  clear();
  bar_->set_option(option::PostfixText{text::printable(text)});
  bar_->set_progress(static_cast<std::size_t>(std::min(99.0, 100 * fraction)));  // at 100 it would end its line
}

void ProgressLine::show(std::string_view stage, std::size_t done, std::size_t total) {
  if (done == 1 && !bar_) last_line_ = {};
  show(static_cast<double>(done) / static_cast<double>(total), text::format("{}: {} of {}", stage, done, total));
}

void ProgressLine::clear() {
  if (bar_) std::cerr << "\r\033[K";
}

Feedback ProgressLine::feedback() {
  const auto notice = [this](std::string_view line) {
    clear();
    tell(line);
  };
  return {notice, [this](double fraction, const std::string& status) { show(fraction, status); }};
}

}  // namespace qtune::cli
