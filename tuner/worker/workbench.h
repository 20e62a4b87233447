#pragma once

#include <functional>
#include <list>
#include <optional>

#include "tuner/measure/compile_queue.h"
#include "tuner/measure/device_turn.h"
#include "tuner/measure/trial.h"
#include "tuner/worker/protocol.h"

namespace qtune {

/// The state behind an open worker. A candidate's failure is CompileError, LaunchError or std::bad_alloc.
class Workbench {
 public:
  /// `while_waiting` is called again and again while another tuner has the device.
  Workbench(Registry registry, const TargetChoice& choice, std::function<void(const Wait&)> while_waiting);

  const Station& station() const { return station_; }
  const DeviceLock& lock() const { return lock_; }

  void prepare(const protocol::Prepare& request);
  std::vector<Outcome> measure(const protocol::Measure& request);

 private:
  struct Compilation {
    Candidate candidate;
    Plan plan;
    std::shared_future<Binary> binary;
  };

  /// Afterwards the compilations are these and no others, in this order.
  void start_compiling(const std::vector<Candidate>& candidates);

  DeviceTurn take_turn() const;

  Registry registry_;
  Device device_;
  Toolchain toolchain_;
  Station station_;
  DeviceLock lock_;
  std::function<void(const Wait&)> while_waiting_;
  CompileQueue queue_{*toolchain_.compiler};
  ExamShelf shelf_;
  std::shared_ptr<const Exam> exam_;
  std::optional<Pacer> pacer_;  // of that exam
  std::list<Compilation> compilations_;
  std::size_t prepared_ = 0;  // the first of them
};

}  // namespace qtune
