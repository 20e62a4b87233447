#include "tests/virtual_gpu/machine/races.h"

#include <algorithm>
#include <format>

#include "tests/virtual_gpu/error.h"
#include "tests/virtual_gpu/machine/lanes.h"

namespace virtual_gpu {
namespace {

[[noreturn]] void report_race(int thread, const char* verb, std::uint32_t address, int other, const char* other_verb) {
  throw Fault{CUDA_ERROR_LAUNCH_FAILED, thread % kLanes,
              std::format("race: {} shared byte {}, which thread {} {} with no {} since", verb, address, other,
                          other_verb, thread / kLanes == other / kLanes ? "__syncwarp" : "__syncthreads")};
}

[[noreturn]] void report_copy_in_flight(int thread, const char* verb, std::uint32_t address, int other) {
  throw Fault{
      CUDA_ERROR_LAUNCH_FAILED, thread % kLanes,
      std::format("race: {} shared byte {} before thread {} has waited for its cp.async", verb, address, other)};
}

}  // namespace

void RaceDetector::reset(std::size_t shared_bytes, std::size_t warps) {
  words_.assign((shared_bytes + 3) / 4, {});
  clocks_.resize(warps);
  whole_warp_synchronized_.resize(warps);
  synchronize_block();
}

void RaceDetector::for_each_history(std::uint32_t address, int bytes, const auto& visit) {
  for (std::uint32_t first = address; first < address + bytes; first += 4) {
    History& word = words_[first / 4];
    if (bytes >= 4 && !word.split) {
      visit(word, first);
      continue;
    }
    if (!word.split) {
      bytes_.resize(4 * words_.size());
      std::fill_n(&bytes_[first / 4 * 4], 4, word);
      word.split = true;
    }
    for (int byte = 0; byte < std::min(bytes, 4); ++byte) visit(bytes_[first + byte], first + byte);
  }
}

bool RaceDetector::is_ordered(Time time, int earlier_thread, int thread) const {
  if (time < block_synchronized_ || earlier_thread == thread) return true;
  const int warp = thread / kLanes;
  if (earlier_thread / kLanes != warp) return false;
  return time < whole_warp_synchronized_[warp] || time < clocks_[warp][thread % kLanes][earlier_thread % kLanes];
}

void RaceDetector::check_last_write(const History& history, int thread, std::uint32_t address, const char* verb) const {
  if (history.written == kInFlight) report_copy_in_flight(thread, verb, address, history.writer);
  if (!is_ordered(history.written, history.writer, thread)) report_race(thread, verb, address, history.writer, "wrote");
}

void RaceDetector::read(int thread, std::uint32_t address, int bytes) {
  const int warp = thread / kLanes;
  const Mask lane = Mask{1} << thread % kLanes;
  for_each_history(address, bytes, [&](History& history, std::uint32_t at) {
    if (history.written >= block_synchronized_) check_last_write(history, thread, at, "reads");
    if (history.read < block_synchronized_) {
      history.reading_warp = warp;
      history.readers = 0;
    } else if (history.reading_warp != warp) {
      return;
    } else if (history.read < whole_warp_synchronized_[warp]) {
      history.readers = 0;
    }
    history.readers |= lane;
    history.read = now_;
  });
}

void RaceDetector::record_write(int thread, std::uint32_t address, int bytes, Time time) {
  for_each_history(address, bytes, [&](History& history, std::uint32_t at) {
    if (history.written >= block_synchronized_) check_last_write(history, thread, at, "writes");
    for (const int lane : EachLane(history.read < block_synchronized_ ? 0 : history.readers)) {
      const int reader = history.reading_warp * kLanes + lane;
      if (!is_ordered(history.read, reader, thread)) report_race(thread, "writes", at, reader, "read");
    }
    history = {.written = time, .writer = static_cast<std::uint16_t>(thread)};
  });
}

void RaceDetector::write(int thread, std::uint32_t address, int bytes) { record_write(thread, address, bytes, now_); }

void RaceDetector::start_copy(int thread, std::uint32_t address, int bytes) {
  record_write(thread, address, bytes, kInFlight);
}

void RaceDetector::finish_copy(std::uint32_t address, int bytes) {
  for_each_history(address, bytes, [&](History& history, std::uint32_t) { history.written = now_; });
}

void RaceDetector::synchronize_block() { block_synchronized_ = ++now_; }

void RaceDetector::synchronize_lanes(int warp, Mask lanes) {
  ++now_;
  if (lanes == kAllLanes) {
    whole_warp_synchronized_[warp] = now_;
    return;
  }
  WarpClock& clock = clocks_[warp];
  std::array<Time, kLanes> joined{};
  for (const int lane : EachLane(lanes)) {
    for (int other = 0; other < kLanes; ++other) joined[other] = std::max(joined[other], clock[lane][other]);
    joined[lane] = now_;
  }
  for (const int lane : EachLane(lanes)) clock[lane] = joined;
}

}  // namespace virtual_gpu
